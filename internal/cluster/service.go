package cluster

import corev1 "k8s.io/api/core/v1"

// Service is a shrunk Service. Its selector feeds the scheduler's default spread.
type Service struct {
	Namespace, Name string
	Selector        map[string]string
}

// Key implements Object.
func (s *Service) Key() Key { return Key{KindService, s.Namespace, s.Name} }

// ShrinkService keeps what reseat needs of a Service.
func ShrinkService(service *corev1.Service) *Service {
	return &Service{intern(service.Namespace), service.Name, internMap(service.Spec.Selector)}
}

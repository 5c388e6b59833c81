package bed

import (
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RunContainer starts reseat as a kubelet would start the pod's container: with its arguments, its variables, its
// ConfigMaps, its Secrets and its ServiceAccount's token. The flags follow the pod's own.
func (c *Cluster) RunContainer(pod *corev1.Pod, flags ...string) *Reseat {
	c.t.Helper()
	container := &pod.Spec.Containers[0]
	kubeconfig, err := c.Plane.ServiceAccountKubeconfig(c.t.Context(), pod.Namespace, pod.Spec.ServiceAccountName)
	c.Must(err)
	env := []string{"KUBECONFIG=" + kubeconfig}
	var substitutions []string
	for _, variable := range container.Env {
		value := variable.Value
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
			value = pod.Namespace
		}
		env, substitutions = append(env, variable.Name+"="+value), append(substitutions, "$("+variable.Name+")", value)
	}
	for _, mount := range container.VolumeMounts {
		for i := range pod.Spec.Volumes {
			switch volume := &pod.Spec.Volumes[i]; {
			case volume.Name != mount.Name:
			case volume.ConfigMap != nil:
				substitutions = append(substitutions, mount.MountPath, c.mountConfigMap(pod.Namespace, volume.ConfigMap))
			case volume.Secret != nil:
				substitutions = append(substitutions, mount.MountPath, c.mountSecret(pod.Namespace, volume.Secret.SecretName))
			}
		}
	}
	var args []string
	for _, arg := range container.Args {
		args = append(args, strings.NewReplacer(substitutions...).Replace(arg))
	}
	return Exec(c.t, Binary(c.t), env, append(args, flags...)...)
}

func (c *Cluster) mountConfigMap(namespace string, source *corev1.ConfigMapVolumeSource) (dir string) {
	c.t.Helper()
	object, err := c.Client.CoreV1().ConfigMaps(namespace).Get(c.t.Context(), source.Name, metav1.GetOptions{})
	c.Must(err)
	files := object.Data
	if len(source.Items) > 0 {
		files = map[string]string{}
		for _, item := range source.Items {
			files[item.Path] = object.Data[item.Key]
		}
	}
	dir = c.t.TempDir()
	for name, content := range files {
		c.Must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func (c *Cluster) mountSecret(namespace, name string) (dir string) {
	c.t.Helper()
	secret, err := c.Client.CoreV1().Secrets(namespace).Get(c.t.Context(), name, metav1.GetOptions{})
	c.Must(err)
	dir = c.t.TempDir()
	for name, content := range secret.Data {
		c.Must(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

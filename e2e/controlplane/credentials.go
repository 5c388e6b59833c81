package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"reseat.dev/reseat/e2e/process"
)

const (
	certFile  = "server.crt"
	keyFile   = "server.key"
	tokenFile = "tokens.csv"
)

func (p *Plane) writeCredentials(context.Context) (err error) {
	if p.port, err = process.FreePort(); err != nil {
		return err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(p.address().String(), p.serviceAddresses(), []string{"localhost"})
	if err != nil {
		return fmt.Errorf("making the API server's certificate: %w", err)
	}
	admin, reseat := rand.Text(), rand.Text()
	p.Config = &rest.Config{
		Host:            "https://" + netip.AddrPortFrom(p.address(), uint16(p.port)).String(),
		BearerToken:     admin,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	protobuf := rest.CopyConfig(p.Config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	if p.Client, err = kubernetes.NewForConfig(protobuf); err != nil {
		return err
	}
	p.Kubeconfig, p.ReseatKubeconfig = p.path("kubeconfig"), p.path("reseat.kubeconfig")
	nodeTokens, err := p.writeNodeCredentials()
	if err != nil {
		return err
	}
	tokens := nodeTokens + fmt.Sprintf("%s,admin,admin,system:masters\n%s,reseat,reseat,system:masters\n", admin, reseat)
	return errors.Join(
		os.WriteFile(p.path(certFile), certificate, 0o600),
		os.WriteFile(p.path(keyFile), key, 0o600),
		os.WriteFile(p.path(tokenFile), []byte(tokens), 0o600),
		p.writeKubeconfig(p.Kubeconfig, admin, ""),
		p.writeKubeconfig(p.ReseatKubeconfig, reseat, ""),
	)
}

// ServiceAccountKubeconfig writes a kubeconfig with a token of an existing ServiceAccount, and returns its path.
func (p *Plane) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	issued, err := p.Client.CoreV1().ServiceAccounts(namespace).
		CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking for a token of %s/%s: %w", namespace, name, err)
	}
	path := p.path(namespace + "." + name + ".kubeconfig")
	return path, p.writeKubeconfig(path, issued.Status.Token, namespace)
}

func (p *Plane) writeKubeconfig(path, token, namespace string) error {
	const name = "reseat-test"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.Config.Host, CertificateAuthorityData: p.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: "{{.ProxyKubeconfig}}"}
mode: nftables
bindAddress: {{.Address}}
clusterCIDR: {{.AllPods}}
oomScoreAdj: 0
# Any other value would set the size of a table that the whole machine shares.
conntrack: {maxPerCore: 0}

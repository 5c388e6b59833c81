apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: {{.Address}}
# Only the test bed's own network can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# The Lease is renewed four times in its duration, which suits the control plane's short grace period.
nodeLeaseDurationSeconds: 12
nodeStatusUpdateFrequency: 2s
systemReserved: {cpu: "{{.Reserved.Cpu}}", memory: "{{.Reserved.Memory}}"}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volume-plugins
# The disk is the machine's, and how full it is says nothing about the node.
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
# The defaults of these two take CAP_SYS_RESOURCE.
oomScoreAdj: 0
maxOpenFiles: 20000

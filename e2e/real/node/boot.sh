# This is a node's PID 1. It starts in the node's folder and in namespaces of its own, with the network plugged in.
set -eux

# Nothing that is mounted from here on may show on the machine.
mount --make-rprivate /
mount -t proc proc /proc
echo {{.Name}} >/proc/sys/kernel/hostname

ip link set lo up
ip address add {{.Address}}/24 dev eth0
ip link set eth0 up
ip route add default via {{.Gateway}}
{{- range .Peers}}
ip route add {{.Pods}} via {{.Address}}
{{- end}}
echo 1 >/proc/sys/net/ipv4/ip_forward

# Only the sysctls under net belong to the node. The kubelet insists on setting some others, so it gets plain files.
cat /proc/sys/kernel/random/uuid >boot_id
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
mount --bind boot_id /proc/sys/kernel/random/boot_id
for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	cat "/proc/sys/$name" >"sysctl.${name##*/}"
	mount --bind "sysctl.${name##*/}" "/proc/sys/$name"
done
mount --bind /dev/null /dev/kmsg

umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
{{- if .Cgroups.Unified}}
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# A cgroup may hand controllers down only if it holds no process itself.
mkdir /sys/fs/cgroup/init
echo 1 >/sys/fs/cgroup/init/cgroup.procs
for controller in $(</sys/fs/cgroup/cgroup.controllers); do
	echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control
done
{{- else}}
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
{{- range .Cgroups}}
mkdir {{.Mount}}
mount -t cgroup -o {{.Controllers}} cgroup {{.Mount}}
{{- end}}
{{- end}}

# The two folders are the node's disk, and outlive a boot.
mkdir -p lib log
mount --bind lib /var/lib
mount --bind log /var/log
mount -t tmpfs tmpfs /run
mount --make-rshared /

containerd --config="$PWD/containerd.toml" >>containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
if [ ! -e imported ]; then
{{- range .Images}}
	ctr --namespace=k8s.io images import '{{.}}'
{{- end}}
	touch imported
fi
kube-proxy --config="$PWD/kube-proxy.yaml" >>kube-proxy.log 2>&1 &
kubelet --config="$PWD/kubelet.yaml" --kubeconfig='{{.Kubeconfig}}' --node-ip={{.Address}} >>kubelet.log 2>&1 &

# While it waits, the shell also reaps the orphans that containers leave.
wait -n

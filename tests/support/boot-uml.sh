#!/bin/sh
# Process 1 of User-Mode Linux. $address comes from the kernel's command line. When the console closes, it powers off.
export PATH=/usr/sbin:/usr/bin
trap 'echo o >/proc/sysrq-trigger; sleep 60' EXIT
set -eu

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mountpoint -q /dev || mount -t devtmpfs devtmpfs /dev
ln -sf /proc/self/fd /dev/fd
# On hostfs, every new file would belong to root.
for folder in /run /home /root; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mount -t tmpfs tmpfs /tmp
mkdir -m 1777 /run/lock
mkdir -p /run/sshd /lib/modules
mount -t hostfs -o ro,/usr/lib/uml/modules none /lib/modules
modprobe tun
modprobe ifb numifbs=0

hostname uml
echo '127.0.0.1 localhost uml' >/etc/hosts
useradd --create-home --shell /bin/sh --password '*' lab
echo 'lab ALL=(ALL) NOPASSWD: /usr/sbin/tc, /usr/sbin/ip, /usr/bin/ip' >/etc/sudoers.d/lab
ip link set lo up
ip address add "$address/30" dev eth0
ip link set eth0 up
/usr/sbin/sshd -E /var/log/sshd.log
echo 'The host is up.'
read -r _ || true

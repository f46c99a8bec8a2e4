# Process 1 of a test host, run in the root of its tree. When its standard input closes, the whole host ends.
set -eu

mount --bind . .
cd "$PWD"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
  touch "dev/$device"
  mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount -t tmpfs tmpfs dev/shm
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
pivot_root . mnt
cd /
umount --lazy /mnt
hash -r

hostname lab-host
echo lab-host >/etc/hostname
echo '127.0.0.1 localhost lab-host' >/etc/hosts
: >/etc/resolv.conf
useradd --create-home --shell /bin/bash --password '*' lab
echo 'lab ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab
mkdir -p /run/sshd
/usr/sbin/sshd -E /var/log/sshd.log
echo up
# While it waits, the shell also reaps orphans.
cat >/dev/null

# shellcheck shell=sh disable=SC2153,SC2154
# Makes the files kernel, initrd and disk.img of an emulated host. The directory upper has the host's own files.
umask 022
root=$PWD/root
packages="linux-image-cloud-$ARCH systemd systemd-sysv dbus openssh-server iproute2 kmod busybox-static $PACKAGES"
if [ "$ARCH" = "$NATIVE" ]; then
	mmdebstrap --variant=minbase --include="$packages tiny-initramfs" trixie "$root"
else
	mmdebstrap --variant=extract --architectures="$ARCH" --include='?essential' --include="$packages" trixie "$root"
	# This is the little that the maintainer scripts would have done for sshd.
	cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
	cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
	echo 'sshd:*:990:65534::/run/sshd:/usr/sbin/nologin' >>"$root/etc/passwd"
	printf '%s\n' 'Include /etc/ssh/sshd_config.d/*.conf' 'Subsystem sftp internal-sftp' >"$root/etc/ssh/sshd_config"
fi
chmod 755 "$root"
cp -a upper/. "$root"

cat >"$root/etc/systemd/system/lab-network.service" <<END
[Unit]
Before=ssh.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -ec 'ip link set eth0 up; ip address add $ADDRESS dev eth0; ip route add default via $GATEWAY'

[Install]
WantedBy=multi-user.target
END
# With this script there, systemctl would run a program of the host.
rm -f "$root/etc/init.d/ssh"
systemctl --root="$root" enable lab-network.service ssh.service
systemctl --root="$root" mask systemd-firstboot.service ldconfig.service getty.target

version=$(ls "$root/usr/lib/modules")
cp "$root/boot/vmlinuz-$version" kernel
depmod --basedir "$root" "$version"
mkdir -p boot/bin boot/dev boot/root
cp "$root/usr/bin/busybox" boot/bin
{
	printf '%s\n' '#!/bin/busybox sh' 'busybox mount -t devtmpfs dev /dev'
	modprobe --dirname "$root" --set-version "$version" --show-depends --all virtio_pci virtio_blk virtio_net ext4 tun |
		while read -r action module _; do
			[ "$action" = insmod ] || continue
			xz --decompress --stdout "$module" >"boot/$(basename "$module" .xz)"
			echo "busybox insmod /$(basename "$module" .xz)"
		done
	printf '%s\n' 'busybox mount -t ext4 /dev/vda /root' 'exec busybox switch_root /root /sbin/init'
} >boot/init
chmod +x boot/init
(cd boot && find . | cpio --quiet --create --format=newc) >initrd

root=$root sh -ec "$SET_UP"
mkfs.ext4 -q -d "$root" disk.img 6G
rm -rf "$root"

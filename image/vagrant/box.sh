#!/usr/bin/env bash
# Builds a libvirt box from the lab's base system, with a kernel added: box.sh FILE. It needs root.
set -euo pipefail
if [ $# != 1 ]; then
	echo "usage: $0 FILE" >&2
	exit 2
fi

# In a mount namespace of its own, a killed build leaves nothing mounted.
[ -n "${AIRLIFT_BOX_UNSHARED-}" ] || AIRLIFT_BOX_UNSHARED=1 exec unshare --mount "$0" "$@"

box=$1
size_gib=8
work=$(mktemp -d "$box.XXXXXX")
root=$work/root
trap 'rm -rf --one-file-system "$work"' EXIT

recipe() {
	ruby -ryaml -e 'puts Array(YAML.load_file(ARGV[0]).fetch(ARGV[1]))' "$(dirname "$0")/../lab.yaml" "$1"
}
put() { install -D --mode="${2-644}" /dev/stdin "$root$1"; }

install_system() {
	local packages masked
	mapfile -t packages < <(recipe packages)
	mapfile -t masked < <(recipe maskedUnits)
	packages+=(linux-image-cloud-amd64 tiny-initramfs udev grub-pc-bin)
	mmdebstrap --variant=minbase --architectures=amd64 --include="${packages[*]}" "$(recipe suite)" "$root"
	chroot "$root" systemctl --quiet mask "${masked[@]}"
	# mmdebstrap copies these from the build machine.
	echo airlift | put /etc/hostname
	put /etc/resolv.conf </dev/null
	echo '127.0.0.1 localhost' | put /etc/hosts
	put /etc/machine-id </dev/null
}

make_bootable() {
	echo '/dev/vda1 / ext4 defaults 0 0' | put /etc/fstab
	put /boot/grub/grub.cfg <<'END'
linux /vmlinuz root=/dev/vda1 rw console=ttyS0 net.ifnames=0 quiet
initrd /initrd.img
boot
END
	# tiny-initramfs would otherwise pick the drivers of the build machine's disk.
	chroot "$root" mktirfs -m no -M no --include-modules=virtio_pci,virtio_blk \
		-o "/$(readlink "$root/initrd.img")" "$(ls "$root/usr/lib/modules")"
	chroot "$root" grub-mkimage --format=i386-pc --prefix='(hd0,msdos1)/boot/grub' \
		biosdisk part_msdos ext2 normal linux >"$work/core.img"
}

admit_vagrant() {
	printf '[Match]\nName=eth0\n[Network]\nDHCP=ipv4\n[DHCPv4]\nClientIdentifier=mac\n' |
		put /etc/systemd/network/eth0.network
	chroot "$root" systemctl --quiet enable systemd-networkd
	rm "$root"/etc/ssh/ssh_host_*
	printf '[Service]\nExecStartPre=\nExecStartPre=/usr/bin/ssh-keygen -A\n' |
		put /etc/systemd/system/ssh.service.d/host-keys.conf

	chroot "$root" useradd --create-home --shell /bin/bash --password '*' vagrant
	echo 'vagrant ALL=(ALL) NOPASSWD: ALL' | put /etc/sudoers.d/vagrant 440
	# Any command makes Vagrant write out its well-known key, which it replaces at a VM's first boot.
	VAGRANT_HOME=$work/home VAGRANT_CHECKPOINT_DISABLE=1 vagrant box list >/dev/null
	ssh-keygen -y -f "$work/home/insecure_private_key" | put /home/vagrant/.ssh/authorized_keys 600
	chroot "$root" chown -R vagrant: /home/vagrant
}

# Written as a plain file, so the build needs no loop device. GRUB goes in the first MiB, before the partition.
write_disk() {
	cat "$root/usr/lib/grub/i386-pc/boot.img" "$work/core.img" >"$work/disk"
	truncate --size="${size_gib}G" "$work/disk"
	echo 'start=1MiB, bootable' | sfdisk --quiet --wipe=never --label=dos "$work/disk"
	mkfs.ext4 -q -F -d "$root" -E offset=$((1 << 20)) "$work/disk" "$((size_gib * 1024 - 1))M"
}

pack() {
	qemu-img convert -f raw -O qcow2 "$work/disk" "$work/box.img"
	echo "{\"provider\": \"libvirt\", \"format\": \"qcow2\", \"virtual_size\": $size_gib}" >"$work/metadata.json"
	tar -C "$work" -cf "$work/box" metadata.json box.img
	mv "$work/box" "$box"
}

install_system
make_bootable
admit_vagrant
write_disk
pack

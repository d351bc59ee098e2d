package lab

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// emulatedBootTime allows for a first boot without hardware virtualization.
const emulatedBootTime = 10 * time.Minute

//go:embed emulated_disk.sh
var emulatedDiskScript string

// Emulation is what a container cannot stand in for: another architecture, or a kernel with security modules.
type Emulation struct {
	// Architecture is amd64 or arm64. On a foreign one no maintainer script can run, so the host has no apt.
	Architecture string
	// KernelOptions are added to the kernel's command line.
	KernelOptions string
	// SetUp is a script that runs here before the disk is written, with the host's files in $root.
	SetUp string
}

// Emulate boots the host as a Debian 13 VM under QEMU, in place of Start. It has no console, so Shell does not work.
func (h *Host) Emulate(ctx context.Context, e Emulation) error {
	if err := h.ensureDisk(); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "unshare", "--mount", "sh", "-ec", emulatedDiskScript)
	build.Dir = h.path("disk")
	build.Env = append(build.Environ(), "ARCH="+e.Architecture, "NATIVE="+runtime.GOARCH, "SET_UP="+e.SetUp,
		"PACKAGES="+strings.Join(h.Packages, " "), "ADDRESS="+h.Address.String(), "GATEWAY="+gateway(h.Address).String())
	if _, err := output(build); err != nil {
		return err
	}
	err := ip(ctx, h.router().namespace, "tuntap add "+h.port()+" mode tap",
		fmt.Sprintf("link set %s master %s up", h.port(), bridgeName(h.Address.Masked())))
	if err != nil {
		return err
	}
	if err := h.startQEMU(ctx, e); err != nil {
		return err
	}
	for deadline := time.Now().Add(emulatedBootTime); h.greets(ctx) != nil; time.Sleep(time.Second) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			console, _ := os.ReadFile(h.path("console.log"))
			return fmt.Errorf("sshd on %s does not answer; its console shows:\n%s", h.Name, console)
		}
	}
	return nil
}

// startQEMU puts it in the host's cgroup, so that it ends with the host or the lab.
func (h *Host) startQEMU(ctx context.Context, e Emulation) error {
	machine := map[string]string{
		"amd64": "qemu-system-x86_64 -machine q35 -cpu max",
		"arm64": "qemu-system-aarch64 -machine virt -cpu cortex-a72",
	}[e.Architecture]
	script := `for cgroup; do mkdir -p "$cgroup"; echo $$ >"$cgroup/cgroup.procs"; done
		exec ` + machine + ` -accel tcg -m 2048 -nographic -no-reboot -kernel kernel -initrd initrd -append "$OPTIONS" \
			-drive file=disk.img,format=raw,if=virtio,cache=unsafe -device virtio-rng-pci \
			-netdev tap,id=net,ifname="$PORT",script=no,downscript=no -device virtio-net-pci,netdev=net,romfile=`
	console, err := os.Create(h.path("console.log"))
	if err != nil {
		return err
	}
	defer console.Close()
	arguments := append([]string{"-ec", script, "boot"}, cgroupDirs(h.cgroup())...)
	cmd := h.router().Command(context.WithoutCancel(ctx), "sh", arguments...)
	cmd.Dir = h.path("disk")
	cmd.Env = append(cmd.Environ(), "PORT="+h.port(),
		"OPTIONS=console=ttyS0 console=ttyAMA0 net.ifnames=0 mitigations=off "+e.KernelOptions)
	cmd.Stdout = console
	cmd.Stderr = console
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

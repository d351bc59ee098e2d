package lab

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// bootScript runs in a mount namespace of its own, so the overlay goes with
// the host's last process. Its arguments are the host's cgroup directories.
// The kernel marks an overlay that was volatile, and mounts it again only once the mark is gone.
// systemd-nspawn ends with 133 if the host reboots, after which a VM would have no firewall rules.
const bootScript = `
for cgroup; do mkdir -p "$cgroup"; echo $$ >"$cgroup/cgroup.procs"; done
rm -rf work/work/incompat/volatile
mount -t overlay -o "lowerdir=$IMAGE,upperdir=upper,workdir=work$OVERLAY_OPTIONS" overlay root
mkdir -p /run/systemd
mount -t tmpfs tmpfs /run/systemd
while
	systemd-nspawn --boot --quiet --directory=root --machine="$NAME" --register=no --keep-unit \
		--console=read-only --resolv-conf=off --timezone=off --link-journal=no \
		--capability=CAP_NET_ADMIN --bind=/dev/net/tun --network-namespace-path="$NETWORK"
	[ $? = 133 ]
do
	nsenter --net="$NETWORK" nft flush ruleset
done
`

// Start boots a stopped host, and returns once it has booted and its sshd answers.
func (h *Host) Start(ctx context.Context) error {
	if !h.Running() {
		if err := h.powerOn(ctx); err != nil {
			return fmt.Errorf("start %s: %w", h.Name, err)
		}
	}
	if err := waitFor(ctx, "sshd on "+h.Name, h.greets); err != nil {
		console, _ := os.ReadFile(h.path("console.log"))
		return fmt.Errorf("%w; its console shows:\n%s", err, console)
	}
	// Until boot has ended, pam_nologin turns away every user but root.
	return waitFor(ctx, h.Name+" to finish booting", func(ctx context.Context) error {
		_, err := h.Shell(ctx, "case $(systemctl is-system-running) in running | degraded) ;; *) exit 1 ;; esac")
		return err
	})
}

func (h *Host) powerOn(ctx context.Context) error {
	if err := h.Stop(ctx); err != nil {
		return err
	}
	image, err := baseImage(ctx, h.Suite, io.Discard, h.Packages...)
	if err != nil {
		return err
	}
	if err := h.ensureDisk(); err != nil {
		return err
	}
	if err := h.plugIn(ctx); err != nil {
		return err
	}
	console, err := os.Create(h.path("console.log"))
	if err != nil {
		return err
	}
	defer console.Close()
	// The host outlives the call, and may outlive this process.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "unshare",
		append([]string{"--mount", "sh", "-ec", bootScript, "boot"}, cgroupDirs(h.cgroup())...)...)
	cmd.Dir = h.path("disk")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "IMAGE=" + image, "NAME=" + h.Name,
		"NETWORK=" + namespacePath(h.namespace()),
		"SYSTEMD_NSPAWN_API_VFS_WRITABLE=network"}
	if h.Suite == "forky" {
		// Its systemd needs cgroup v2, which a machine with both hierarchies gives a guest only on request.
		cmd.Env = append(cmd.Env, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1")
	}
	if h.lab.SkipSync {
		cmd.Env = append(cmd.Env, "OVERLAY_OPTIONS=,volatile")
	}
	cmd.Stdout, cmd.Stderr = console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

func (h *Host) greets(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := h.router().Dial(ctx, "tcp", h.SSHAddress())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return err
	}
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err
}

// Stop cuts the host's power. Its disk stays.
func (h *Host) Stop(ctx context.Context) error {
	if err := removeCgroup(ctx, h.cgroup()); err != nil {
		return err
	}
	return h.unplug(ctx)
}

// Running reports whether the host is powered on.
func (h *Host) Running() bool {
	_, err := h.initProcess()
	return err == nil
}

// initProcess finds the host's systemd: the one process whose id is 1 in a namespace below ours.
func (h *Host) initProcess() (int, error) {
	pids, err := cgroupProcesses(h.cgroup())
	for _, pid := range pids {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may have ended
		if strings.Contains(string(status), fmt.Sprintf("\nNSpid:\t%d\t1\n", pid)) {
			return pid, nil
		}
	}
	return 0, errors.Join(fmt.Errorf("host %s is not running", h.Name), err)
}

// Command returns a command that runs on the host as root, as if typed at its
// console: it needs neither the network nor sshd.
func (h *Host) Command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	pid, err := h.initProcess()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{
		"--target", strconv.Itoa(pid), "--mount", "--uts", "--ipc", "--net", "--pid", "--root", "--wd", "--", program,
	}, args...)...)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "TERM=" + os.Getenv("TERM")}
	return cmd, nil
}

// Shell runs a script on the host as Command does, and returns its output, trimmed.
func (h *Host) Shell(ctx context.Context, script string) (string, error) {
	cmd, err := h.Command(ctx, "sh", "-ec", script)
	if err != nil {
		return "", err
	}
	out, err := output(cmd)
	return strings.TrimSpace(out), err
}

// Ruleset returns the host's firewall rules, read from outside it.
func (h *Host) Ruleset(ctx context.Context) (string, error) {
	return output(exec.CommandContext(ctx, "nsenter", "--net="+namespacePath(h.namespace()), "nft", "list", "ruleset"))
}

// LoadRules gives the host nftables rules of its own, until its next boot.
func (h *Host) LoadRules(ctx context.Context, rules string) error {
	return h.Network().loadRules(ctx, rules)
}

// Network is for running a program of this machine in the host's network.
func (h *Host) Network() Place { return Place{h.namespace()} }

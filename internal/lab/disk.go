package lab

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// deadResolver lies outside every lab, so that a host's DNS queries show up as strays.
const deadResolver = "192.0.2.53"

// ensureDisk gives a host without a disk its own layer over the base system.
func (h *Host) ensureDisk() error {
	if _, err := os.Stat(h.path("disk")); err == nil {
		return nil
	}
	files, err := h.firstFiles()
	if err != nil {
		return err
	}
	partial := h.path("disk.partial")
	for name, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasSuffix(name, "_key") {
			mode = 0o600
		}
		if err := writeBelow(filepath.Join(partial, "upper"), name, content, mode); err != nil {
			return err
		}
	}
	for _, dir := range []string{"work", "root"} {
		if err := os.MkdirAll(filepath.Join(partial, dir), 0o700); err != nil {
			return err
		}
	}
	return os.Rename(partial, h.path("disk"))
}

func (h *Host) firstFiles() (map[string]string, error) {
	hostKey, err := os.ReadFile(h.path("host_key"))
	if err != nil {
		return nil, err
	}
	authorized, err := os.ReadFile(h.lab.KeyFile() + ".pub")
	if err != nil {
		return nil, err
	}
	machineID := make([]byte, 16)
	_, _ = rand.Read(machineID) // it never fails
	files := map[string]string{
		"/etc/hostname":                 h.Name + "\n",
		"/etc/hosts":                    "127.0.0.1 localhost\n127.0.1.1 " + h.Name + "\n",
		"/etc/machine-id":               hex.EncodeToString(machineID) + "\n",
		"/etc/resolv.conf":              "nameserver " + deadResolver + "\noptions timeout:1 attempts:1\n",
		"/etc/sudoers.d/lab":            SudoUser + " ALL=(ALL) NOPASSWD: ALL\n",
		"/etc/ssh/authorized_keys":      string(authorized),
		"/etc/ssh/ssh_host_ed25519_key": string(hostKey),
		"/etc/ssh/sshd_config.d/lab.conf": fmt.Sprintf(
			"Port %d\nHostKey /etc/ssh/ssh_host_ed25519_key\nAuthorizedKeysFile /etc/ssh/authorized_keys\n", h.SSHPort),
	}
	maps.Copy(files, h.Files)
	return files, nil
}

// writeBelow sets every mode itself: the caller's umask must not become the host's.
func writeBelow(root, name, content string, mode os.FileMode) error {
	path := filepath.Join(root, filepath.Clean("/"+name))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		return err
	}
	for dir := filepath.Dir(path); strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
	}
	return os.Chmod(path, mode)
}

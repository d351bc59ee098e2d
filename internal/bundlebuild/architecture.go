package bundlebuild

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os/exec"
	"runtime"
)

type architecture struct {
	// arch is spelled alike by Go and Debian.
	arch    string
	machine elf.Machine
	qemu    string
}

func architectureNamed(name string) (architecture, error) {
	switch name {
	case "amd64":
		return architecture{name, elf.EM_X86_64, "qemu-x86_64"}, nil
	case "arm64":
		return architecture{name, elf.EM_AARCH64, "qemu-aarch64"}, nil
	}
	return architecture{}, fmt.Errorf("the architecture %q is not amd64 or arm64", name)
}

func (a architecture) isNative() bool { return a.arch == runtime.GOARCH }

// emulator returns the command that runs the architecture's programs here, or "" if they need none.
func (a architecture) emulator() (string, error) {
	if a.isNative() {
		return "", nil
	}
	for _, name := range []string{a.qemu, a.qemu + "-static"} {
		if _, err := exec.LookPath(name); err == nil {
			return name, nil
		}
	}
	return "", fmt.Errorf("%s is not installed, and the build runs %s programs with it; install qemu-user", a.qemu, a.arch)
}

// check refuses a compiled program of another architecture. A script passes.
func (a architecture) check(program []byte) error {
	if bytes.HasPrefix(program, []byte("#!")) {
		return nil
	}
	object, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return fmt.Errorf("it is neither a Linux program nor a script: %w", err)
	}
	if object.Machine != a.machine {
		return fmt.Errorf("it is built for %s, not for %s", object.Machine, a.arch)
	}
	return nil
}

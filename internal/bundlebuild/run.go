package bundlebuild

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// run runs a build tool in dir, and returns its standard output. Its error holds all that the tool printed.
func run(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	// Some of the tools' output is parsed, so it must not be translated.
	cmd.Env = append(append(cmd.Environ(), "LC_ALL=C.UTF-8", "LANGUAGE="), env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not installed; building a bundle needs go, apt, dpkg and mmdebstrap", program)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, strings.TrimSpace(string(out)+stderr.String()))
	}
	return string(out), nil
}

package peer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Root returns the root folder of the module that holds the working directory.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module's root with go list: %w", err)
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// BuildGo builds the main package pkg, named from the module's root as in
// "./cmd/tutti", and returns the program's path. Programs are kept under
// build/go, so one that is up to date is not linked again; callers share it
// and must not change it.
func BuildGo(ctx context.Context, pkg string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(root, "build", "go", pkg)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	// The tests of several packages may ask for one program at once.
	lock, err := os.Open(folder)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("locking %s: %w", folder, err)
	}
	program := filepath.Join(folder, filepath.Base(folder))
	cmd := exec.CommandContext(ctx, "go", "build", "-o", program, pkg)
	cmd.Dir = root
	return program, run(cmd)
}

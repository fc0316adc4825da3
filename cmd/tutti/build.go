package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/launch"
)

// buildPackages replaces each program that is a folder of Go files by its executable.
func buildPackages(programs []launch.Program) error {
	for _, program := range programs {
		if dir := program.Args[0]; isPackage(dir) {
			path, err := buildPackage(dir)
			if err != nil {
				return fmt.Errorf("building %s: %w", dir, err)
			}
			program.Args[0] = path
		}
	}
	return nil
}

func isPackage(name string) bool {
	if name != "." && name != ".." && !strings.Contains(name, "/") {
		return false // a name to look up in PATH
	}
	entries, _ := os.ReadDir(name)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasSuffix(e.Name(), ".go") })
}

// buildPackage builds into the user's cache. There an executable that is up to
// date is not linked again, and hosts that share the home folder find it.
func buildPackage(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "tutti", "programs", fmt.Sprintf("%.8x", sha256.Sum256([]byte(dir))))
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	// Jobs take turns to build, lest one replace the file that another is about to start.
	lock, err := os.Open(cache)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX) // some network file systems have no locks

	path := filepath.Join(cache, filepath.Base(dir))
	build := exec.Command("go", "build", "-o", path, ".")
	build.Dir, build.Stdout, build.Stderr = dir, os.Stderr, os.Stderr
	if err := build.Run(); err != nil {
		return "", err
	}
	if unix.Access(path, unix.X_OK) != nil {
		return "", &launch.Error{Code: launch.CodeNotExecutable, Rank: -1, Reason: "it is not a main package"}
	}
	return path, nil
}

// Package peer finds the other MPIs that tests and benchmarks run beside
// Tutti, compiles C programs for them and starts their launchers.
//
// Debian's MPICH is looked up on PATH. The others are conda-forge prefixes,
// one folder each, under [Folder]; .ci/run installs them all.
package peer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// A Name identifies a peer. All but Debian are also the names of the
// conda-forge package and of its prefix.
type Name string

// The peers.
const (
	Debian   Name = "debian"   // Debian's MPICH
	MPICH    Name = "mpich"    // MPICH 5
	OpenMPI  Name = "openmpi"  // Open MPI 5
	OpenMPI4 Name = "openmpi4" // Open MPI 4, which only the launcher's tests use
	MVAPICH  Name = "mvapich"  // MVAPICH, with the OSU benchmarks
	Intel    Name = "impi_rt"  // Intel MPI, with the Intel MPI Benchmarks
	MPI4Py   Name = "mpi4py"   // Python, NumPy and mpi4py, on MPICH 5
)

// MPIs lists the peers that are MPI implementations in their own right.
func MPIs() []Name { return []Name{Debian, MPICH, OpenMPI, MVAPICH, Intel} }

// A Peer is an installed MPI.
type Peer struct {
	Name    Name
	Prefix  string // the folder that holds bin/ and lib/
	Mpiexec string // the launcher's path
}

// Folder returns the folder that holds the conda-forge prefixes: $TUTTI_PEERS,
// or else tutti/peers in the user's cache directory.
func Folder() (string, error) {
	if dir := os.Getenv("TUTTI_PEERS"); dir != "" {
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("TUTTI_PEERS is not set: %w", err)
	}
	return filepath.Join(cache, "tutti", "peers"), nil
}

// Find returns the named peer, or an error that says what is missing.
func Find(name Name) (*Peer, error) {
	launcher := "mpiexec.mpich"
	if name != Debian {
		if name != MPI4Py && name != OpenMPI4 && !slices.Contains(MPIs(), name) {
			return nil, fmt.Errorf("unknown peer %q: the peers are %v and %s", name, MPIs(), MPI4Py)
		}
		folder, err := Folder()
		if err != nil {
			return nil, err
		}
		launcher = filepath.Join(folder, string(name), "bin", "mpiexec")
	}
	path, err := exec.LookPath(launcher)
	if err != nil {
		return nil, fmt.Errorf("peer %s is not installed: %w", name, err)
	}
	return &Peer{Name: name, Prefix: filepath.Dir(filepath.Dir(path)), Mpiexec: path}, nil
}

// Path returns the path of a file in the peer's prefix.
func (p *Peer) Path(elem ...string) string {
	return filepath.Join(p.Prefix, filepath.Join(elem...))
}

// Compile builds the program out against the peer with gcc. args are the
// sources and any further flags. The program needs no LD_LIBRARY_PATH.
func (p *Peer) Compile(ctx context.Context, out string, args ...string) error {
	args = append([]string{"-O2", "-Wall", "-Werror", "-pthread", "-o", out}, args...)
	if p.Name == Debian {
		return run(exec.CommandContext(ctx, "mpicc.mpich", args...))
	}
	header := p
	if p.Name == Intel { // the package has no header, and the library has MPICH's ABI
		var err error
		if header, err = Find(MPICH); err != nil {
			return fmt.Errorf("peer %s borrows mpi.h: %w", p.Name, err)
		}
	}
	lib := p.Path("lib")
	args = append(args, "-isystem", header.Path("include"), "-L", lib, "-lmpi",
		"-Xlinker", "-rpath", "-Xlinker", lib, "-Wl,--allow-shlib-undefined")
	return run(exec.CommandContext(ctx, "gcc", args...))
}

// run runs cmd and puts its output in the error if it fails.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

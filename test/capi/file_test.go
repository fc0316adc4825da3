package capi_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

// Debian's HDF5 for MPICH writes a file on our library, and its serial tools read that.
func TestParallelHDF5(t *testing.T) {
	peer.NeedProgram(t, "h5pcc.mpich")
	dump, dir := peer.NeedProgram(t, "h5dump"), t.TempDir()
	program, file := filepath.Join(dir, "program"), filepath.Join(dir, "data.h5")
	flags := strings.Fields(succeed(t, command(t, "pkg-config", "--cflags", "--libs", "hdf5-mpich", "mpich")))
	succeed(t, command(t, "cc", append([]string{"-Wall", "-Werror", "-o", program, "testdata/hdf5.c"}, flags...)...))
	wantAll(t, runPrebuilt(t, 4, "LD_LIBRARY_PATH="+installed("lib"), program, file), "passed")
	var want []byte
	for i := range uint32(200 * 96) {
		want = binary.LittleEndian.AppendUint32(want, i)
	}
	for _, set := range []string{"cells", "tiles"} {
		raw := filepath.Join(dir, set)
		succeed(t, command(t, dump, "-d", set, "-b", "LE", "-o", raw, file))
		if read(t, raw) != string(want) {
			t.Errorf("dataset %s has the wrong contents", set)
		}
	}
}

// The disk is a small tmpfs that only the job sees.
func TestFullDisk(t *testing.T) {
	unshare := []string{"--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=256k none "$0" && exec "$@"`, t.TempDir()}
	if out, err := command(t, "unshare", append(unshare, "true")...).CombinedOutput(); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("no mount namespace: %v: %s", err, out)
	}
	program := compile(t, "mpicc", "full.c")
	for _, transport := range [][]string{nil, {"TUTTI_TRANSPORT=tcp", "TUTTI_INTERFACE=lo"}} {
		inner := job(t, 3, program, filepath.Join(unshare[len(unshare)-1], "file"))
		cmd := command(t, "unshare", append(unshare, inner.Args...)...)
		cmd.Env = append(inner.Env, transport...)
		pass(t, cmd)
	}
}

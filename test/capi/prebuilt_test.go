package capi_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

// runPrebuilt runs another project's binary with a variable that points it to our library,
// and returns its output. The loader's log must show our engine starting in every rank,
// which happens only when an MPI call reaches our library.
func runPrebuilt(t *testing.T, ranks int, variable string, argv ...string) string {
	t.Helper()
	dir := t.TempDir()
	settings := []string{"env", variable, "LD_DEBUG=files", "LD_DEBUG_OUTPUT=" + filepath.Join(dir, "loader")}
	cmd := job(t, ranks, append(settings, argv...)...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	out := string(output)
	// This program has no call of MPI_Finalize, which the launcher reports.
	unfinalized := filepath.Base(argv[0]) == "osu_latency_mt" && strings.Contains(out, "code 0 without finalizing")
	if err != nil && !unfinalized {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	logs, _ := filepath.Glob(filepath.Join(dir, "loader.*"))
	loaded := 0
	for _, log := range logs {
		if strings.Contains(read(t, log), "calling init: "+installed("lib", "libtutti.so")) {
			loaded++
		}
	}
	if loaded != ranks {
		t.Errorf("Tutti started in %d of %d ranks", loaded, ranks)
	}
	return out
}

func preload() string { return "LD_PRELOAD=" + installed("lib", "libmpi.so.12") }

func TestNetPIPE(t *testing.T) {
	netpipe := peer.NeedProgram(t, "NPmpich2")
	for _, mode := range []string{"-i", "-a", "-S"} { // check the data; post receives early; synchronous
		out := runPrebuilt(t, 2, "LD_LIBRARY_PATH="+installed("lib"), netpipe, mode, "-n", "5", "-u", "1048576")
		if mode == "-i" {
			wantAll(t, out, "Integrity check passed")
		} else {
			wantAll(t, out, "1048576 bytes")
		}
		if strings.Contains(out, "failed") {
			t.Error(out)
		}
	}
}

func TestIntelMPIBenchmarks(t *testing.T) {
	intel := peer.Need(t, peer.Intel)
	for name, last := range map[string]string{"IMB-MPI1": "Barrier", "IMB-NBC": "Ibarrier"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := runPrebuilt(t, 3, preload(), intel.Path("bin", name), "-npmin", "3", "-iter", "3", "-msglog", "15:16")
			wantAll(t, out, "Benchmarking "+last, "All processes entering MPI_Finalize")
		})
	}
}

func TestOSUBenchmarks(t *testing.T) {
	mvapich := peer.Need(t, peer.MVAPICH)
	for folder, ranks := range map[string]int{"pt2pt": 2, "pt2pt/persistent": 2, "collective": 4} {
		paths, _ := filepath.Glob(mvapich.Path("libexec", "osu-micro-benchmarks", "mpi", folder, "osu_*"))
		if len(paths) == 0 {
			t.Errorf("no programs in %s", folder)
		}
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				argv, want := []string{path, "-i", "2", "-x", "1"}, "Latency"
				if !strings.HasSuffix(path, "barrier") {
					argv, want = append(argv, "-m", "16384:131072", "-c"), "Pass" // -c checks the data
				}
				if strings.HasSuffix(path, "_mt") {
					argv = append(argv, "-t", "2:2")
				}
				out := runPrebuilt(t, ranks, preload(), argv...)
				if wantAll(t, out, want); strings.Contains(out, "Fail") {
					t.Error(out)
				}
			})
		}
	}
}

func TestMPI4Py(t *testing.T) {
	python := peer.Need(t, peer.MPI4Py).Path("bin", "python")
	script, _ := filepath.Abs("testdata/script.py")
	if out := runPrebuilt(t, 3, preload(), python, "-m", "mpi4py", script); out != "passed\n" {
		t.Error(out)
	}
}

func TestIntelOneSidedBenchmarks(t *testing.T) {
	program := peer.Need(t, peer.Intel).Path("bin", "IMB-RMA")
	// Truly_passive_put is left out: it spends seconds calibrating a busy loop.
	for ranks, names := range map[int][]string{
		3: {
			"Unidir_put", "Unidir_get", "Bidir_put", "Bidir_get", "One_put_all", "One_get_all", "All_put_all", "All_get_all",
			"Put_local", "Put_all_local", "Exchange_put", "Exchange_get", "Accumulate", "Get_accumulate",
		},
		2: {"Fetch_and_op", "Compare_and_swap"},
	} {
		argv := []string{program, "-npmin", strconv.Itoa(ranks), "-iter", "3", "-msglog", "2:16"}
		out := runPrebuilt(t, ranks, preload(), append(argv, names...)...)
		for _, name := range names {
			wantAll(t, out, "Benchmarking "+name)
		}
		wantAll(t, out, "All processes entering MPI_Finalize")
	}
}

// Each program runs with every way to synchronize, and the kinds of window take turns.
func TestOSUOneSidedBenchmarks(t *testing.T) {
	folder := peer.Need(t, peer.MVAPICH).Path("libexec", "osu-micro-benchmarks", "mpi", "one-sided")
	windows := []string{"create", "allocate", "dynamic"}
	for i, name := range []string{
		"put_latency", "put_bw", "put_bibw", "get_latency", "get_bw", "acc_latency", "get_acc_latency", "fop_latency", "cas_latency",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			syncs := []string{"pscw", "fence", "lock", "flush", "flush_local", "lock_all"}
			if name == "put_bibw" {
				syncs = syncs[:2] // it has no passive form
			}
			for j, sync := range syncs {
				argv := []string{filepath.Join(folder, "osu_"+name), "-i", "2", "-x", "1", "-s", sync, "-w", windows[(i+j)%len(windows)]}
				last := "\n1 "
				if name != "fop_latency" && name != "cas_latency" {
					argv, last = append(argv, "-m", "16384:131072"), "\n131072 "
				}
				wantAll(t, runPrebuilt(t, 2, preload(), argv...), last)
			}
		})
	}
}

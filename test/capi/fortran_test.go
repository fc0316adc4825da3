package capi_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

// fortranPrograms has a program for each of the three bindings.
var fortranPrograms = []string{"header.f", "module.f90", "f08.f90"}

// compileFortran builds a source in testdata/fortran, and returns the program's path.
func compileFortran(t *testing.T, compiler, source string, args ...string) string {
	t.Helper()
	peer.NeedProgram(t, "gfortran")
	dir := t.TempDir()
	program := filepath.Join(dir, "program")
	succeed(t, command(t, compiler, append([]string{"-J" + dir, "-o", program, "testdata/fortran/" + source}, args...)...))
	return program
}

func TestFortranPrograms(t *testing.T) {
	for _, source := range append([]string{"spawn.f90", "file.f90"}, fortranPrograms...) {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			program := compileFortran(t, installed("bin", "mpifort"), source, "-O2")
			pass(t, job(t, 1, program))
			pass(t, job(t, 3, program))
		})
	}
}

func TestFortranWithC(t *testing.T) {
	object := filepath.Join(t.TempDir(), "mixed.o")
	succeed(t, command(t, installed("bin", "mpicc"), "-Wall", "-Werror", "-c", "-o", object, "testdata/fortran/mixed.c"))
	pass(t, job(t, 2, compileFortran(t, installed("bin", "mpif90"), "mixed.f90", object)))
}

func TestFortranRefusesASection(t *testing.T) {
	out, err := job(t, 1, compileFortran(t, installed("bin", "mpifort"), "refused.f90")).CombinedOutput()
	if err == nil {
		t.Error("the job succeeded")
	}
	wantAll(t, string(out), "MPI_Iallreduce", "recvbuf is an array section with gaps")
}

func TestFortranBuiltForDebian(t *testing.T) {
	compiler := peer.NeedProgram(t, "mpifort.mpich")
	for _, source := range fortranPrograms {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			if out := runPrebuilt(t, 3, "LD_LIBRARY_PATH="+installed("lib"), compileFortran(t, compiler, source)); out != "passed\n" {
				t.Error(out)
			}
		})
	}
}

// MPICH 5's modules are for a newer gfortran, so this uses its mpif.h. The program has an
// RPATH, as conda's do.
func TestFortranBuiltForMPICH(t *testing.T) {
	mpich := peer.Need(t, peer.MPICH)
	program := compileFortran(t, "gfortran", "header.f", "-fallow-argument-mismatch", "-I"+mpich.Path("include"),
		mpich.Path("lib", "libmpifort.so"), mpich.Path("lib", "libmpi.so"),
		"-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,"+mpich.Path("lib"))
	if out := runPrebuilt(t, 3, preload()+":"+installed("lib", "libmpifort.so.12"), program); out != "passed\n" {
		t.Error(out)
	}
}

func TestFortranConstantsMatchMPICH(t *testing.T) {
	peer.NeedProgram(t, "gfortran")
	parameters := func(path string) map[string]string {
		values := map[string]string{}
		for _, match := range regexp.MustCompile(`PARAMETER *\((MPI_\w+) *= *(\S+)\)`).FindAllStringSubmatch(read(t, path), -1) {
			values[match[1]] = match[2]
			if size, err := strconv.Atoi(strings.TrimSuffix(match[2], "-1")); err == nil && strings.HasSuffix(match[2], "-1") {
				values[match[1]] = strconv.Itoa(size - 1)
			}
		}
		return values
	}
	ours, theirs := parameters(installed("include", "mpif.h")), parameters(peer.Need(t, peer.MPICH).Path("include", "mpif.h"))
	if len(theirs) < 200 {
		t.Fatalf("found only %d constants", len(theirs))
	}
	for name, want := range theirs {
		if ours[name] != want {
			t.Errorf("%s is %q, and in MPICH %s", name, ours[name], want)
		}
	}
}

// Programs refer to the procedures, and to some symbols of the modules.
func TestFortranExportsMatchMPICH(t *testing.T) {
	peer.NeedProgram(t, "gfortran")
	symbols := func(path string) []string {
		return strings.Fields(succeed(t, command(t, "nm", "-D", "--defined-only", "--format=just-symbols", path)))
	}
	ours := map[string]bool{}
	for _, name := range symbols(installed("lib", "libmpifort.so.12")) {
		ours[name] = true
	}
	public := regexp.MustCompile(`^(p?mpi_|pmpir_|mpipriv|mpifcmb|MPIR_F08|__mpi_(f08|constants|sizeofs))`)
	unused := regexp.MustCompile(`mpix|Mpix|stream|_delete_error_|_(c2f|f2c|c2f08|f082c)$|_assign_|_constants_MOD___`)
	debian := strings.TrimSpace(succeed(t, command(t, peer.NeedProgram(t, "mpicc.mpich"), "-print-file-name=libmpichfort.so.12")))
	for _, library := range []string{peer.Need(t, peer.MPICH).Path("lib", "libmpifort.so.12"), debian} {
		missing := slices.DeleteFunc(symbols(library), func(name string) bool {
			return ours[name] || !public.MatchString(name) || unused.MatchString(name)
		})
		if len(missing) > 0 {
			t.Errorf("%s also has %s", library, missing)
		}
	}
}

func TestFortranWithCMake(t *testing.T) {
	peer.NeedProgram(t, "gfortran")
	cmake, dir := peer.NeedProgram(t, "cmake"), t.TempDir()
	source, _ := filepath.Abs("testdata/fortran/f08.f90")
	project := fmt.Sprintf(`cmake_minimum_required(VERSION 3.10)
project(p Fortran)
find_package(MPI REQUIRED)
add_executable(program %q)
target_link_libraries(program MPI::MPI_Fortran)
`, source)
	if err := os.WriteFile(filepath.Join(dir, "CMakeLists.txt"), []byte(project), 0o666); err != nil {
		t.Fatal(err)
	}
	wantAll(t, succeed(t, command(t, cmake, "-S", dir, "-B", dir, "-DMPI_HOME="+prefix)), installed("lib", "libmpifort.so"))
	succeed(t, command(t, cmake, "--build", dir))
	pass(t, job(t, 2, filepath.Join(dir, "program")))
}

func TestFortranHangIsLocated(t *testing.T) {
	out, _ := job(t, 2, "-timeout", "3", compileFortran(t, installed("bin", "mpifort"), "hang.f90", "-g")).CombinedOutput()
	wantAll(t, string(out), "deadlock", "in MPI_Ssend at hang.f90:9 ")
}

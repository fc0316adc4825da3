package mpi_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
)

func expectReduced[T comparable](t *testing.T, op mpi.Op[T], left, right, want T) {
	t.Helper()
	const n = 100
	dst, lefts, rights := make([]T, n), slices.Repeat([]T{left}, n), slices.Repeat([]T{right}, n)
	var err error
	if allocations := testing.AllocsPerRun(2, func() { err = mpi.ReduceLocal(dst, lefts, rights, op) }); allocations != 0 {
		t.Errorf("%T: %v allocations", want, allocations)
	}
	if err != nil || !slices.Equal(dst, slices.Repeat([]T{want}, n)) {
		t.Errorf("%v and %v give %v and error %v, want %v", left, right, dst[n-1], err, want)
	}
}

func TestOps(t *testing.T) {
	type kelvin float32
	type flag bool
	type span struct{ First, Last int16 }
	expectReduced(t, mpi.Sum, kelvin(1.5), 2, 3.5)
	expectReduced(t, mpi.Sum, uintptr(1), 2, 3)
	expectReduced(t, mpi.Prod, 1i, 1i, -1)
	expectReduced(t, mpi.Min, int8(-1), 1, -1)
	expectReduced(t, mpi.Max, uint(1<<63), 1, 1<<63)
	expectReduced(t, mpi.Land, flag(true), false, false)
	expectReduced(t, mpi.Lor, 0, 6, 1)
	expectReduced(t, mpi.Lxor, true, true, false)
	expectReduced(t, mpi.Band, byte(6), 3, 2)
	expectReduced(t, mpi.Bor, 6, 3, 7)
	expectReduced(t, mpi.Bxor, 6, 3, 5)
	expectReduced(t, mpi.MinLoc, mpi.Loc[kelvin]{Value: 2, Index: 1}, mpi.Loc[kelvin]{Value: 1, Index: 1 << 40}, mpi.Loc[kelvin]{Value: 1, Index: 1 << 40})
	expectReduced(t, mpi.MaxLoc, mpi.Loc[uint8]{Value: 200, Index: 4}, mpi.Loc[uint8]{Value: 100, Index: 3}, mpi.Loc[uint8]{Value: 200, Index: 4})
	expectReduced(t, mpi.MaxLoc, mpi.Loc[int]{Value: 5, Index: 4}, mpi.Loc[int]{Value: 5, Index: 3}, mpi.Loc[int]{Value: 5, Index: 3})
	expectReduced(t, mpi.NewOp(func(left, right span) span { return span{left.First, right.Last} }), span{1, 2}, span{3, 4}, span{1, 4})
	expectReduced(t, mpi.NewCommutativeOp(func(a, b int) int { return a*b + a + b }), 2, 3, 11)
}

func TestBadReductionsAreRefused(t *testing.T) {
	one, texts := []int{1}, []string{""}
	if err := errors.Join(
		wantError(mpi.ReduceLocal(one, one, one, nil), mpi.ErrOp, "ReduceLocal", "nil"),
		wantError(mpi.ReduceLocal(one, one, one, mpi.NewOp[int](nil)), mpi.ErrOp, "nil"),
		wantError(mpi.ReduceLocal(one, one, one, func() (r mpi.Reducer[int]) { return r }), mpi.ErrOp, "NewOp"),
		wantError(mpi.ReduceLocal(one, nil, one, mpi.Sum), mpi.ErrCount, "1, 0 and 1"),
		wantError(mpi.ReduceLocal(texts, texts, texts, mpi.NewOp(func(a, b string) string { return a + b })), mpi.ErrType, "string"),
	); err != nil {
		t.Error(err)
	}
}

func TestMisusedOpsDoNotCompile(t *testing.T) {
	source, err := os.ReadFile("testdata/misuse/misuse.go")
	if err != nil {
		t.Fatal(err)
	}
	output, _ := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-e", "./testdata/misuse").CombinedOutput()
	for i, line := range strings.Split(string(source), "\n") {
		if refused := strings.Contains(string(output), fmt.Sprintf("misuse.go:%d:", i+1)); refused != strings.HasSuffix(line, "// refused") {
			t.Errorf("refused is %t for %s\nThe compiler says:\n%s", refused, line, output)
		}
	}
}

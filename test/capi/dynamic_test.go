package capi_test

import "testing"

// The library finds the tutti command beside itself.
func TestSpawnWithoutLauncher(t *testing.T) {
	pass(t, command(t, compile(t, "mpicc", "programs/dynamic.c")))
}

func TestSurvival(t *testing.T) {
	eachABI(t, func(t *testing.T, wrapper string) {
		cmd := command(t, installed("bin", "mpiexec"), "-survive", "-n", "4", compile(t, wrapper, "survive.c"))
		wantAll(t, succeed(t, cmd), "rank 2 on ", "the job goes on", "passed")
	})
}

// Package pmi implements the process management interfaces, through which the
// ranks of an MPI job learn who they are and how to reach each other.
//
// [Client] is a rank's side of PMI-1 and PMI-2, and works under Tutti's
// launcher, Hydra and Slurm. [Server] is one host's side of PMI-1, PMI-2 and
// PMIx, as a state machine without I/O; package launch drives it. The wire
// protocols are specified in docs/pmi.md.
package pmi

// Package launch starts the ranks of a parallel job on one host or many, serves
// them PMI-1, PMI-2 and PMIx, carries their standard streams, and ends the job
// at its first failure. It is all of "tutti run" but the command line.
//
// [Run] starts one agent on each host, which is a copy of the calling program.
// A program that calls Run must therefore begin with [Agent]:
//
//	func main() {
//		launch.Agent()
//		err := launch.Run(ctx, &launch.Job{...})
//		os.Exit(launch.ExitCode(err))
//	}
//
// The agent is the parent of the host's ranks and inherits their orphans. It
// kills them all when it loses the launcher, so no process outlives its job.
package launch

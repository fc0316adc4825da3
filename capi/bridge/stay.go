//go:build !go1.27

package bridge

// Stay calls a C function that longjmps out of Go instead of returning, and so leaves the
// thread inside a call from Go to C for good.
//
// That makes its later calls a third cheaper. At each call from a C thread, the runtime
// checks that initialization has ended by receiving from a channel, under its lock, unless
// the call is nested in one from Go (cgocallbackg1). The runtime needs the abandoned C
// frames only to return through them. The build constraint names the versions for which
// that has been checked.
func Stay(jump uintptr) { Invoke(jump) }

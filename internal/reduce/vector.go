package reduce

import "unsafe"

const (
	// vectorMin is the fewest bytes for which a vector loop pays for its call (BenchmarkApply).
	vectorMin = 64
	// alignMin is the fewest bytes for which it pays to align the stores first.
	alignMin = 1024
	// sliceBytes bounds one stay in assembly, where a goroutine cannot be preempted.
	sliceBytes = 256 << 10
	cacheLine  = 64
	widestLane = 8
)

// vectorized runs the given vector loop on as many leading bytes as the processor can take,
// and returns how many those were.
func vectorized(loop int, dst, left, right unsafe.Pointer, bytes int) int {
	if bytes < alignMin {
		return runLoop(loop, dst, left, right, bytes)
	}
	done := 0
	if head := int(-uintptr(dst) % cacheLine); head != 0 && head%widestLane == 0 && takesAnyLength() {
		done = runLoop(loop, dst, left, right, head)
	}
	for done < bytes {
		n := runLoop(loop, unsafe.Add(dst, done), unsafe.Add(left, done), unsafe.Add(right, done), min(bytes-done, sliceBytes))
		if done += n; n < sliceBytes {
			break
		}
	}
	return done
}

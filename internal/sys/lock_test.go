package sys

import (
	"sync"
	"testing"
)

func TestLockExcludes(t *testing.T) {
	const goroutines, turns = 8, 20_000
	var l Lock
	var wg sync.WaitGroup
	count := 0
	for range goroutines {
		wg.Go(func() {
			for range turns {
				l.Lock()
				count++
				l.Unlock()
			}
		})
	}
	if wg.Wait(); count != goroutines*turns || l.Wanted() || !l.TryLock() || l.TryLock() {
		t.Errorf("counted %d, or the lock is in a wrong state", count)
	}
}

package tool

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

const traceBuffer = 4 << 20

// Trace writes every call to a file in the Trace Event format, by default tutti-trace.json.
// A rank is a process there, and calls that overlap are on different threads.
func Trace(path string) Tool {
	return func(r *Rank, next Handler) Handler {
		var (
			mu     sync.Mutex
			lanes  []bool // in use
			failed error
		)
		head := fmt.Sprintf(`{"otherData":{"world":"%x"},"traceEvents":[{"ph":"M","name":"process_sort_index","pid":0,"args":{"sort_index":0}}`, r.core.Engine.World)
		events := fmt.Appendf(nil, ",\n"+`{"ph":"M","name":"process_name","pid":%d,"args":{"name":"rank %[1]d"}}`, r.Rank())
		flush := func() {
			failed = cmp.Or(failed, r.deposit(cmp.Or(path, "tutti-trace.json"), head, events, "]}\n"))
			events = events[:0]
		}
		r.OnClose(func() error {
			mu.Lock()
			defer mu.Unlock()
			flush()
			return failed
		})
		return func(c Call) error {
			mu.Lock()
			lane := slices.Index(lanes, false)
			if lane < 0 {
				lane, lanes = len(lanes), append(lanes, false)
			}
			lanes[lane] = true
			mu.Unlock()
			start := time.Now()
			err := next(c)
			end := time.Now()
			mu.Lock()
			defer mu.Unlock()
			lanes[lane] = false
			events = fmt.Appendf(events, ",\n"+`{"ph":"X","name":%s,"pid":%d,"tid":%d,"ts":%d,"dur":%d,"args":{"comm":%s,"peer":%d,"bytes":%d}}`,
				quote(c.Name()), r.Rank(), lane*r.Size()+r.Rank(), start.UnixMicro(), end.UnixMicro()-start.UnixMicro(), quote(c.Comm()), c.Peer(), c.Bytes())
			if len(events) > traceBuffer {
				flush()
			}
			return err
		}
	}
}

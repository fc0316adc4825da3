package inspect

import (
	"runtime"
	"slices"
	"strings"
)

// A Trace is the stack of a caller that is about to sleep, not yet resolved.
type Trace struct {
	PCs    [40]uintptr // up to the first zero
	Caller Caller      // if the program is not in Go
}

// A Caller is a call from another language, as its [Runtime] records it.
type Caller struct{ Name, PC uintptr }

// A Runtime explains the calls of a program that is not in Go.
type Runtime interface {
	// Caller returns the call that the current thread is in.
	Caller() Caller
	// Describe may be called from any goroutine, also after the call has returned.
	Describe(Caller) (call string, site Site)
	// Threads returns how many of the program's threads may be in calls at once.
	Threads() int
}

const (
	module   = "github.com/tutti-mpi/tutti/"
	frontEnd = module + "mpi."
	sleeper  = module + "internal/engine.(*Engine).park"
	maxSites = 4
)

func framesOf(pcs []uintptr) (list []runtime.Frame) {
	for frames, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		list = append(list, f)
	}
	return list
}

func siteOf(f runtime.Frame) Site { return Site{Function: f.Function, File: f.File, Line: f.Line} }

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

// Resolve names the calls of a state that this process has taken, and settles its status.
// The runtime is nil in a Go program.
func (r *Rank) Resolve(other Runtime) {
	for i := range r.Waits {
		w := &r.Waits[i]
		switch w.resolve(other); {
		case w.Service:
		case !w.Poll:
			r.Status = Waiting
		case r.Status == Running:
			r.Status = Polling
		}
	}
}

func (w *Wait) resolve(other Runtime) {
	t := w.Trace
	w.Trace = nil
	if other != nil && t.Caller.Name != 0 {
		w.Call, w.Site = other.Describe(t.Caller)
		return
	}
	depth := slices.Index(t.PCs[:], 0)
	if depth < 0 {
		depth = len(t.PCs)
	}
	frames := framesOf(t.PCs[:depth])
	for i, f := range slices.Backward(frames) {
		if name, ok := strings.CutPrefix(f.Function, frontEnd); ok {
			name = strings.ReplaceAll(name, "[...]", "")
			if w.Call = "mpi." + name[strings.LastIndexByte(name, '.')+1:]; i+1 < len(frames) {
				w.Site = siteOf(frames[i+1])
			}
			return
		}
	}
	w.Call, w.Service = "a call", depth > 0 && depth < len(t.PCs) && ours(frames)
}

// ours reports whether the library has started a goroutine.
func ours(frames []runtime.Frame) bool {
	for _, f := range slices.Backward(frames) {
		if strings.HasPrefix(f.Function, "runtime.cgocallback") {
			return false
		}
		if !hasPrefix(f.Function, "runtime.", "sync.", "context.", "time.") {
			return hasPrefix(f.Function, module+"internal/", module+"rendezvous.", module+"pmi.", module+"capi/", module+"tool", "os/signal.")
		}
	}
	return true
}

// CountThreads fills in the threads of a resolved state that are not in its Waits.
func (r *Rank) CountThreads(other Runtime) {
	asleep := 0
	for _, w := range r.Waits {
		if !w.Service && !w.Poll {
			asleep++
		}
	}
	if other != nil {
		r.Threads = max(other.Threads()-asleep, 0)
		return
	}
	for _, g := range goroutines() {
		frames := framesOf(g.Stack())
		in := func(function string) bool {
			return slices.ContainsFunc(frames, func(f runtime.Frame) bool { return f.Function == function })
		}
		switch {
		case len(g.Stack()) < len(g.Stack0) && ours(frames):
		case in("sync.(*WaitGroup).Wait"): // only another goroutine can end that
		case in(sleeper) && asleep > 0:
			asleep--
		default:
			r.Threads++
			r.addSite(frames)
		}
	}
}

func goroutines() []runtime.StackRecord {
	for n := runtime.NumGoroutine(); ; {
		records := make([]runtime.StackRecord, n+n/4+4)
		var ok bool
		if n, ok = runtime.GoroutineProfile(records); ok {
			return records[:n]
		}
	}
}

// addSite notes the innermost frame that is in neither the standard library nor this one.
func (r *Rank) addSite(frames []runtime.Frame) {
	for _, f := range frames {
		root, _, nested := strings.Cut(f.Function, "/")
		own := strings.HasPrefix(f.Function, "main.") || nested && strings.Contains(root, ".")
		if own && !hasPrefix(f.Function, module+"internal/", frontEnd, "golang.org/x/") {
			if site := siteOf(f); len(r.Sites) < maxSites && !slices.Contains(r.Sites, site) {
				r.Sites = append(r.Sites, site)
			}
			return
		}
	}
}

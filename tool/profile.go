package tool

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"
	"os"
	"time"

	"github.com/tutti-mpi/tutti/internal/sys"
)

// ProfileVersion is that of the format which [Profile] writes.
const ProfileVersion = 1

const mostSites = 1024 // further ones are counted under their call alone

type total struct{ count, ticks, bytes int64 }

type siteTotal struct {
	name string
	site uintptr
	total
}

type profile struct {
	sys.Lock
	calls [4 * mostSites]*siteTotal // open addressing; there are fewer than 2,000 names
	used  int
	peers []total // the time in calls that name a peer, and the messages sent to it
	sizes [64]int64
}

// Profile counts time and bytes by call, site and peer. Each rank adds a line to the file,
// by default tutti.profile, as it closes.
func Profile(path string) Tool {
	return func(r *Rank, next Handler) Handler {
		p := &profile{peers: make([]total, r.Size())}
		began, first := time.Now(), sys.Ticks()
		r.OnClose(func() error {
			head := fmt.Sprintf(`{"format":"tutti-profile","version":%d,"world":"%x","size":%d}`+"\n", ProfileVersion, r.core.Engine.World, r.Size())
			return r.deposit(cmp.Or(path, "tutti.profile"), head, p.line(r, time.Since(began), sys.Ticks()-first), "")
		})
		return func(c Call) error {
			site, peer, start := r.Site(c), c.Peer(), sys.Ticks()
			err := next(c)
			ticks, size := sys.Ticks()-start, int64(max(c.f.Bytes, 0))
			p.Lock.Lock()
			t := p.find(c.f.Name, site)
			t.count, t.ticks, t.bytes = t.count+1, t.ticks+ticks, t.bytes+size
			if peer >= 0 {
				to := &p.peers[peer]
				if to.ticks += ticks; c.f.Sends && err == nil {
					to.count, to.bytes = to.count+1, to.bytes+size
					p.sizes[bits.Len64(uint64(size))]++
				}
			}
			p.Unlock()
			return err
		}
	}
}

func (p *profile) find(name string, site uintptr) *siteTotal {
	for i := (uint64(site) + uint64(len(name))) * 0x9e3779b97f4a7c15 >> 40; ; i++ {
		switch slot := &p.calls[i%uint64(len(p.calls))]; {
		case *slot == nil && p.used >= mostSites && site != 0:
			return p.find(name, 0)
		case *slot == nil:
			*slot = &siteTotal{name: name, site: site}
			p.used++
			return *slot
		case (*slot).site == site && (*slot).name == name:
			return *slot
		}
	}
}

func (p *profile) line(r *Rank, elapsed time.Duration, ticks int64) []byte {
	p.Lock.Lock()
	defer p.Unlock()
	numbers := func(t total) string {
		return fmt.Sprintf(`"count":%d,"seconds":%.6g,"bytes":%d`, t.count, float64(t.ticks)*elapsed.Seconds()/float64(max(ticks, 1)), t.bytes)
	}
	var calls, peers, sizes [][]byte
	for _, t := range p.calls {
		if t != nil {
			at := r.place(t.site)
			calls = append(calls, fmt.Appendf(nil, `{"name":%s,"site":{"function":%s,"file":%s,"line":%d,"module":%s,"module_size":%d,"address":%d},%s}`,
				quote(t.name), quote(at.Function), quote(at.File), at.Line, quote(at.Module), at.ModuleSize, at.Address, numbers(t.total)))
		}
	}
	for peer, t := range p.peers {
		if t != (total{}) {
			peers = append(peers, fmt.Appendf(nil, `{"rank":%d,%s}`, peer, numbers(t)))
		}
	}
	for _, count := range p.sizes {
		sizes = append(sizes, fmt.Append(nil, count))
	}
	host, _ := os.Hostname() // the page does without
	comma := []byte(",")
	return fmt.Appendf(nil, `{"rank":%d,"host":%s,"seconds":%.6g,"calls":[%s],"peers":[%s],"sizes":[%s]}`+"\n",
		r.Rank(), quote(host), elapsed.Seconds(), bytes.Join(calls, comma), bytes.Join(peers, comma), bytes.Join(sizes, comma))
}

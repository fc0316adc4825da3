package pmi

import (
	"fmt"
	"math"
	"sort"
	"strconv"
	"strings"
)

// MappingKey is the key under which a server says which ranks share a host.
const MappingKey = "PMI_process_mapping"

// maxMappingDepth bounds the nesting of "[...]xN" in a mapping.
const maxMappingDepth = 8

// A Mapping assigns ranks to hosts, which are numbered from 0. It takes as
// much memory as its text, whatever the size of the job.
type Mapping struct{ blocks blockList }

// A block places count*each consecutive ranks: each on every one of count
// hosts from first, or, if inner is set, count rounds of inner.
type block struct {
	first, count, each int
	inner              blockList
	end                int // ranks placed by this block and those before it
}

type blockList []block

func (l blockList) ranks() int {
	if len(l) == 0 {
		return 0
	}
	return l[len(l)-1].end
}

func (l blockList) host(rank int) int {
	rank %= l.ranks()
	i := sort.Search(len(l), func(i int) bool { return rank < l[i].end })
	rank -= l[:i].ranks()
	if l[i].inner != nil {
		return l[i].inner.host(rank)
	}
	return l[i].first + rank/l[i].each
}

// Host returns the number of the host that runs rank, which must not be
// negative. A mapping that covers too few ranks repeats.
func (m Mapping) Host(rank int) int { return m.blocks.host(rank) }

// ParseMapping decodes the value of [MappingKey], such as "(vector,(0,4,2))"
// or MPICH 5's "(vector,[(0,1,2),1]x2,0)".
func ParseMapping(text string) (Mapping, error) {
	p := mappingParser{rest: text}
	p.expect("(vector,")
	blocks := p.list(0)
	p.expect(")")
	if p.bad || p.rest != "" {
		return Mapping{}, fmt.Errorf("pmi: %w: process mapping %.80q is malformed at byte %d", ErrProtocol, text, len(text)-len(p.rest))
	}
	return Mapping{blocks}, nil
}

// A mappingParser consumes nothing more once it is bad.
type mappingParser struct {
	rest string
	bad  bool
}

func (p *mappingParser) accept(token string) (ok bool) {
	if !p.bad {
		p.rest, ok = strings.CutPrefix(p.rest, token)
	}
	return ok
}

func (p *mappingParser) expect(token string) { p.bad = !p.accept(token) }

func (p *mappingParser) number(least int) int {
	after := strings.TrimLeft(p.rest, "0123456789")
	n, err := strconv.ParseInt(p.rest[:len(p.rest)-len(after)], 10, 32)
	if p.bad = p.bad || err != nil || int(n) < least; p.bad {
		return least
	}
	p.rest = after
	return int(n)
}

func (p *mappingParser) list(depth int) (blocks blockList) {
	for more := true; more; more = p.accept(",") {
		b := block{count: 1, each: 1}
		switch {
		case p.accept("("):
			b.first = p.number(0)
			p.expect(",")
			b.count = p.number(1)
			p.expect(",")
			b.each = p.number(1)
			p.expect(")")
		case depth < maxMappingDepth && p.accept("["):
			b.inner = p.list(depth + 1)
			p.expect("]x")
			b.count, b.each = p.number(1), b.inner.ranks()
		default:
			b.first = p.number(0)
		}
		end := int64(blocks.ranks()) + int64(b.count)*int64(b.each)
		if p.bad = p.bad || end > math.MaxInt32; p.bad {
			return nil
		}
		b.end = int(end)
		blocks = append(blocks, b)
	}
	return blocks
}

// FormatMapping encodes the host of each rank as a value of [MappingKey], in
// the plain triples that every client reads. It writes one period of a layout
// that repeats.
func FormatMapping(hosts []int) string {
	hosts = hosts[:period(hosts)]
	var blocks []block
	for i := 0; i < len(hosts); {
		each := 1
		for i+each < len(hosts) && hosts[i+each] == hosts[i] {
			each++
		}
		if n := len(blocks) - 1; n >= 0 && blocks[n].each == each && blocks[n].first+blocks[n].count == hosts[i] {
			blocks[n].count++
		} else {
			blocks = append(blocks, block{first: hosts[i], count: 1, each: each})
		}
		i += each
	}
	text := []byte("(vector")
	for _, b := range blocks {
		text = fmt.Appendf(text, ",(%d,%d,%d)", b.first, b.count, b.each)
	}
	return string(text) + ")"
}

// period returns the length of the shortest prefix whose repetition gives
// hosts, by the border table of Knuth, Morris and Pratt. One host's ranks
// count as a single period, so that the text states their number.
func period(hosts []int) int {
	border := make([]int, len(hosts)+1)
	for i, k := 1, 0; i < len(hosts); i++ {
		for k > 0 && hosts[i] != hosts[k] {
			k = border[k]
		}
		if hosts[i] == hosts[k] {
			k++
		}
		border[i+1] = k
	}
	if p := len(hosts) - border[len(hosts)]; p > 1 {
		return p
	}
	return len(hosts)
}

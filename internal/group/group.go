// Package group holds MPI's groups: ordered sets of peers.
//
// A peer is a non-negative number that names a process. This package gives the number no
// other meaning, so peers need not belong to one world.
package group

import (
	"slices"
	"sync/atomic"
)

// scanLimit is the largest irregular group that Rank searches without an index.
const scanLimit = 32

// A Group is an immutable ordered set of peers; a peer's position is its rank.
// Evenly spaced peers take constant space, however the group was made.
type Group struct {
	size          int
	first, stride int   // of a regular group
	peers         []int // nil in a regular group
	fingerprint   uint64
	ranks         atomic.Pointer[map[int]int] // the inverse of peers, made on first use
}

// Range returns the group of the n peers first, first+stride, and so on.
// The stride must not be zero if n is above one.
func Range(first, stride, n int) *Group {
	if n <= 0 {
		first, n = 0, 0
	}
	if n <= 1 {
		stride = 1
	}
	return &Group{size: n, first: first, stride: stride, fingerprint: mix(mix(mix(0, n), first), stride)}
}

// Of returns the group of the given peers, which must be distinct. It does not keep the slice.
func Of(peers []int) *Group {
	if g := regular(peers); g != nil {
		return g
	}
	return irregular(slices.Clone(peers))
}

// adopt is Of for a slice that the caller gives up.
func adopt(peers []int) *Group {
	if g := regular(peers); g != nil {
		return g
	}
	return irregular(peers)
}

// regular returns nil unless the peers are evenly spaced.
func regular(peers []int) *Group {
	switch len(peers) {
	case 0:
		return Range(0, 1, 0)
	case 1:
		return Range(peers[0], 1, 1)
	}
	stride := peers[1] - peers[0]
	for i := 2; i < len(peers); i++ {
		if peers[i]-peers[i-1] != stride {
			return nil
		}
	}
	return Range(peers[0], stride, len(peers))
}

func irregular(peers []int) *Group {
	fingerprint := mix(1, len(peers))
	for _, peer := range peers {
		fingerprint = mix(fingerprint, peer)
	}
	return &Group{size: len(peers), peers: peers, fingerprint: fingerprint}
}

// mix folds a value into a hash. For a fixed hash it is a bijection.
func mix(hash uint64, value int) uint64 {
	const golden = 0x9e3779b97f4a7c15
	hash = (hash + golden + uint64(value)) * golden
	hash = (hash ^ hash>>32) * golden
	return hash ^ hash>>29
}

// Size returns the number of members.
func (g *Group) Size() int { return g.size }

// Peer returns the member with the given rank, which the caller has checked.
func (g *Group) Peer(rank int) int {
	if g.peers != nil {
		return g.peers[rank]
	}
	return g.first + rank*g.stride
}

// Rank returns the rank of a peer, or -1 if it is not a member. It takes constant time.
func (g *Group) Rank(peer int) int {
	if g.peers != nil {
		return g.search(peer)
	}
	rank := peer - g.first
	if g.stride != 1 {
		if rank%g.stride != 0 {
			return -1
		}
		rank /= g.stride
	}
	if rank < 0 || rank >= g.size {
		return -1
	}
	return rank
}

func (g *Group) search(peer int) int {
	if g.size <= scanLimit {
		return slices.Index(g.peers, peer)
	}
	ranks := g.ranks.Load()
	if ranks == nil {
		index := make(map[int]int, g.size)
		for rank, member := range g.peers {
			index[member] = rank
		}
		ranks = &index
		g.ranks.Store(ranks)
	}
	if rank, ok := (*ranks)[peer]; ok {
		return rank
	}
	return -1
}

// Fingerprint returns a hash of the members and their order. Identical groups have the
// same fingerprint in every process.
func (g *Group) Fingerprint() uint64 { return g.fingerprint }

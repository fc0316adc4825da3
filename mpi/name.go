package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
)

// The classes of errors about names.
const (
	ErrName    = fault.Name    // nobody has the name
	ErrService = fault.Service // the name is published already, or not by this rank
)

// Name returns the name with which this rank started: that of [Config], or TUTTI_NAME, or
// else the program's.
func (s *Session) Name() string { return s.core.Names.Settings.Name }

// Names returns the names with which the world's ranks started, each once, in rank order.
func (s *Session) Names() []string { return s.core.Names.Names() }

// AddName gives this rank one more name, until it leaves the world. Other ranks may add the
// same one, but it cannot be a name with which another rank started.
func (s *Session) AddName(ctx context.Context, name string) error {
	return fault.In("AddName", "", s.core.Names.AddName(ctx, name))
}

// RanksOf returns the ranks of the world that have a name now, in order; there may be none.
// Like all calls about names, it needs no call from any other rank.
func (s *Session) RanksOf(ctx context.Context, name string) ([]int, error) {
	ranks, err := s.core.Names.Ranks(ctx, name, 0)
	return ranks, fault.In("RanksOf", "", err)
}

// RankOf returns the lowest rank that has a name now, or [ErrName].
func (s *Session) RankOf(ctx context.Context, name string) (int, error) {
	ranks, err := s.core.Names.Ranks(ctx, name, 0)
	if err == nil && len(ranks) == 0 {
		err = fault.New(fault.Name, "no process is called %q", name)
	}
	if err != nil {
		return Undefined, fault.In("RankOf", "", err)
	}
	return ranks[0], nil
}

// AwaitRanks is [Session.RanksOf] once at least count ranks have the name.
func (s *Session) AwaitRanks(ctx context.Context, name string, count int) ([]int, error) {
	ranks, err := s.core.Names.Ranks(ctx, name, count)
	return ranks, fault.In("AwaitRanks", "", err)
}

// GroupOf returns the ranks that have a name now as a group, from which they can make a
// communicator with [Session.CreateFromGroup].
func (s *Session) GroupOf(ctx context.Context, name string) (Group, error) {
	ranks, err := s.core.Names.Ranks(ctx, name, 0)
	return Group{group.Of(ranks), s}, fault.In("GroupOf", "", err)
}

// Publish binds a service's name to any value of up to 16 KiB, until [Session.Unpublish] or
// until this rank leaves. The world can look it up; with a name server, so can every job
// that has the same secret.
func (s *Session) Publish(ctx context.Context, service, value string) error {
	return fault.In("Publish", "", s.core.Names.Publish(ctx, service, value))
}

// Unpublish withdraws a name that this rank has published.
func (s *Session) Unpublish(ctx context.Context, service string) error {
	return fault.In("Unpublish", "", s.core.Names.Unpublish(ctx, service))
}

// Lookup returns the value that is published for a service now, or [ErrName].
func (s *Session) Lookup(ctx context.Context, service string) (string, error) {
	value, err := s.core.Names.Lookup(ctx, service, false)
	return value, fault.In("Lookup", "", err)
}

// AwaitValue is [Session.Lookup] once the service has been published.
func (s *Session) AwaitValue(ctx context.Context, service string) (string, error) {
	value, err := s.core.Names.Lookup(ctx, service, true)
	return value, fault.In("AwaitValue", "", err)
}

package handler

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// waitKey is the info key with which MPI_Lookup_name waits for a name, for so many seconds.
const waitKey = "tutti_wait"

func mpiPublishName(service string, _ *Info, port string) error {
	core, err := coreSession()
	if err != nil {
		return err
	}
	if room := limit("MPI_MAX_PORT_NAME"); len(port) >= room {
		return fault.New(fault.Port, "port_name has %d characters, and MPI_MAX_PORT_NAME allows %d", len(port), room-1)
	}
	return core.Names.Publish(forever, service, port)
}

func mpiUnpublishName(service string, _ *Info, _ string) error {
	core, err := coreSession()
	if err != nil {
		return err
	}
	return core.Names.Unpublish(forever, service)
}

func mpiLookupName(service string, in *Info, out address) error {
	core, err := coreSession()
	if err != nil {
		return err
	}
	var patience time.Duration
	if text, ok := in.hints().Get(waitKey); ok {
		seconds, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(seconds) || seconds < 0 {
			return fault.New(fault.InfoValue, "%s is %q, not a number of seconds", waitKey, text)
		}
		patience = time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
	}
	port, err := await(patience, func(ctx context.Context, wait bool) (string, error) { return core.Names.Lookup(ctx, service, wait) })
	if err != nil {
		return err
	}
	if room := limit("MPI_MAX_PORT_NAME"); len(port) >= room {
		return fault.New(fault.Truncate, "the value of %q has %d characters, and MPI_MAX_PORT_NAME allows %d", service, len(port), room-1)
	}
	_, err = out.setText(port, len(port)+1, "port_name")
	return err
}

// await lets a lookup wait, without limit if patience is negative. Once that has run out, it
// settles for what is there.
func await[T any](patience time.Duration, lookup func(ctx context.Context, wait bool) (T, error)) (T, error) {
	if patience < 0 {
		return lookup(forever, true)
	}
	if patience > 0 {
		ctx, cancel := context.WithTimeout(forever, patience)
		defer cancel()
		if found, err := lookup(ctx, true); !errors.Is(err, fault.Canceled) {
			return found, err
		}
	}
	return lookup(forever, false)
}

func mpiXNameAdd(c *Comm, name string) error {
	core, err := c.session.membership()
	if err != nil {
		return err
	}
	return core.Names.AddName(forever, name)
}

func mpiXNameRanks(c *Comm, name string, least, milliseconds, room int, out array) (int, error) {
	core, err := c.session.membership()
	if err != nil {
		return 0, err
	}
	if room < 0 {
		return 0, fault.New(fault.Arg, "max_ranks is %d", room)
	}
	found, err := await(time.Duration(milliseconds)*time.Millisecond, func(ctx context.Context, wait bool) ([]int, error) {
		return core.Names.Ranks(ctx, name, least*number(wait))
	})
	if err != nil {
		return 0, err
	} else if len(found) < least {
		return 0, fault.New(fault.Name, "%d processes are called %q, and not %d", len(found), name, least)
	}
	var ranks []int
	for _, peer := range found {
		if rank := c.Local.Rank(peer); rank >= 0 {
			ranks = append(ranks, rank)
		}
	}
	return len(ranks), out.store(ranks[:min(len(ranks), room)])
}

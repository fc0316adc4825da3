package handler

import (
	"math"

	"github.com/tutti-mpi/tutti/internal/core/derive"
	"github.com/tutti-mpi/tutti/internal/group"
)

func mpiXCommRevoke(c *Comm) error            { return c.Revoke() }
func mpiXCommIsRevoked(c *Comm) (bool, error) { return c.Revoked(), nil }
func mpiXCommShrink(c *Comm) (*Comm, error)   { return c.made(derive.Shrink(forever, c.Comm)) }

func mpiXCommAgree(c *Comm, flag int) (int, error) {
	agreed, err := derive.Agree(forever, c.Comm, uint64(flag))
	return int(int32(agreed)), err
}

func mpiXCommAckFailed(c *Comm, n int) (int, error) {
	_, acknowledged, err := c.Failures(n)
	return acknowledged, err
}

func mpiXCommFailureAck(c *Comm) error {
	_, err := mpiXCommAckFailed(c, math.MaxInt)
	return err
}

func mpiXCommGetFailed(c *Comm) (*Group, error) {
	failed, _, err := c.Failures(0)
	if err != nil {
		return nil, err
	}
	return newGroup(c.session, failed), nil
}

func mpiXCommFailureGetAcked(c *Comm) (*Group, error) {
	failed, acknowledged, err := c.Failures(0)
	if err != nil {
		return nil, err
	}
	peers := make([]int, acknowledged)
	for rank := range peers {
		peers[rank] = failed.Peer(rank)
	}
	return newGroup(c.session, group.Of(peers)), nil
}

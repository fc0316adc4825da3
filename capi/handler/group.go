package handler

import "github.com/tutti-mpi/tutti/internal/group"

// A Group is a group of processes.
type Group struct {
	object
	*group.Group
	session *Session // from which it derives, or nil
}

func defineGroups() { groups.define(groupConstants.out(stdGroupEmpty), &Group{Group: group.Of(nil)}) }

func mpiGroupSize(g *Group) (int, error) { return g.Size(), nil }

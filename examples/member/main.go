// Command member joins whatever world its environment describes, and says where it stands.
// Start any number of them, in any order, with no launcher:
//
//	export TUTTI_JOIN=$(tutti ticket --size 3 127.0.0.1:7440)
//	TUTTI_NAME=master member & member & member
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tutti-mpi/tutti/mpi"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	s, err := mpi.Init(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	world := s.World()
	host, err := world.SplitByHost(ctx, 0)
	if err != nil {
		return err
	}
	sum, err := mpi.AllreduceValue(ctx, world, world.Rank(), mpi.Sum)
	if err != nil {
		return err
	}
	namesakes, err := s.RanksOf(ctx, s.Name())
	if err != nil {
		return err
	}
	_, err = fmt.Printf("rank %d of %d: %d on this host, sum %d, %s is %v\n", world.Rank(), world.Size(), host.Size(), sum, s.Name(), namesakes)
	return err
}

// Command timer is the member of the benchmarks.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx, start := context.Background(), time.Now()
	s, err := mpi.Init(ctx, nil)
	check(err)
	check(s.World().Barrier(ctx))
	if os.Args[1] == "form" {
		fmt.Println(start.UnixNano(), time.Now().UnixNano())
	} else {
		resolve(ctx, s)
	}
	check(s.World().Barrier(ctx))
	check(s.Close())
}

// resolve prints, for each kind of name, the median time of the slowest of several names,
// and the mean of the slowest. Some of those names have their home at the other rank.
func resolve(ctx context.Context, s *mpi.Session) {
	const names, lookups = 4, 40
	const pause = time.Millisecond // so that each lookup finds the other rank asleep
	if s.World().Rank() == 1 {
		for i := range names {
			check(s.AddName(ctx, fmt.Sprint(i)))
			check(s.Publish(ctx, fmt.Sprint(i), "value"))
		}
		check(s.World().Barrier(ctx))
		time.Sleep(time.Second)
		return
	}
	check(s.World().Barrier(ctx))
	for kind, lookup := range map[string]func(name string) error{
		"process":   func(string) error { _, err := s.RankOf(ctx, s.Name()); return err },
		"added":     func(name string) error { _, err := s.RankOf(ctx, name); return err },
		"published": func(name string) error { _, err := s.Lookup(ctx, name); return err },
	} {
		var median, mean time.Duration
		for i := range names {
			name, times := fmt.Sprint(i), make([]time.Duration, lookups)
			var total time.Duration
			for j := range times {
				time.Sleep(pause)
				start := time.Now()
				check(lookup(name))
				times[j] = time.Since(start)
				total += times[j]
			}
			slices.Sort(times)
			median, mean = max(median, times[lookups/2]), max(mean, total/lookups)
		}
		fmt.Println(kind, median.Seconds()*1e6)
		fmt.Println(kind+"-mean", mean.Seconds()*1e6)
	}
}

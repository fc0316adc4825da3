// Launchbench is the rank program of the benchmarks that time a launcher rather
// than an MPI library. Its argument is "output", or ends in "pmi-get".
package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/tutti-mpi/tutti/pmi"
)

func main() {
	run := gets
	if os.Args[len(os.Args)-1] == "output" {
		run = output
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "launchbench:", err)
		os.Exit(1)
	}
}

// output writes 256 MiB of 80-byte lines, in blocks of 64 KiB that cut across them.
func output() error {
	const block, total = 64 << 10, 256 << 20
	line := append(bytes.Repeat([]byte("x"), 79), '\n')
	text := bytes.Repeat(line, block/len(line)+2)
	for written := 0; written < total; written += block {
		if _, err := os.Stdout.Write(text[written%len(line):][:block]); err != nil {
			return err
		}
	}
	return nil
}

// gets prints the microseconds that rank 0 takes to get another rank's key.
func gets() error {
	const rounds = 5000
	ctx := context.Background()
	client, err := pmi.Connect(ctx, os.Getenv)
	if err != nil {
		return err
	}
	if err := client.Put(ctx, fmt.Sprint("key", client.Rank()), fmt.Sprint("value", client.Rank())); err != nil {
		return err
	}
	if err := client.Barrier(ctx); err != nil {
		return err
	}
	if client.Rank() == 0 {
		start := time.Now()
		for range rounds {
			if value, err := client.Get(ctx, "key1"); err != nil || value != "value1" {
				return fmt.Errorf("got %q, %w", value, err)
			}
		}
		fmt.Println("pmi-get", time.Since(start).Seconds()*1e6/rounds)
	}
	if err := client.Barrier(ctx); err != nil {
		return err
	}
	return client.Finalize(ctx)
}

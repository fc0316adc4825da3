// Manager is a very small resource manager, built on package launch. It reads
// one job a line, as "HOSTS PROGRAM ARGS...", and runs them in turn:
//
//	echo "localhost:4 ./a.out" | go run ./examples/manager
//
// The programs may be built with any MPI.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/tutti-mpi/tutti/launch"
)

func main() {
	launch.Agent() // this program is also its own agent on every host

	queue := bufio.NewScanner(os.Stdin)
	for id := 1; queue.Scan(); id++ {
		err := run(id, queue.Text())
		if err != nil {
			log.Print(err) // names the first cause
		}
		fmt.Printf("job %d ended with code %d\n", id, launch.ExitCode(err))
	}
	if err := queue.Err(); err != nil {
		log.Fatal(err)
	}
}

func run(id int, request string) error {
	list, command, _ := strings.Cut(request, " ")
	hosts, err := launch.ParseHosts(list)
	if err != nil {
		return err
	}
	return launch.Run(context.Background(), &launch.Job{
		Programs: []launch.Program{{Args: strings.Fields(command)}},
		Hosts:    hosts,
		Timeout:  time.Hour,
		Stdout:   os.Stdout,
		Stderr:   os.Stderr,
		Label: func(r launch.Rank, _ launch.Stream) string {
			return fmt.Sprintf("job %d, rank %d: ", id, r.Rank)
		},
	})
}

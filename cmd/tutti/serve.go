package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/rendezvous"
)

func serveCommand() *cobra.Command {
	var listen, secrets string
	var o rendezvous.Options
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the rendezvous of many worlds, and names across jobs",
		Long: `Serve the rendezvous of many worlds, and names across jobs, until interrupted.

It prints the address on which it listens. It needs no secret: the first member of each
world brings one, and the server learns only enough to check the others against it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Guests < 1 || o.Patience <= 0 || o.NameBytes < 1 {
				return errors.New("--max-clients, --max-wait and --max-name-bytes must be positive")
			}
			if secrets != "" {
				if o.Secrets, err = readSecrets(secrets); err != nil {
					return err
				}
				o.Guests = -1
			}
			return serve(cmd, listen, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:7440", "the `host:port` to serve; no host means all addresses, and port 0 any port")
	flags.StringVar(&secrets, "secrets", "", "admit only the holders of the secrets in this `file`, one a line, and them without limit")
	flags.IntVar(&o.Guests, "max-clients", rendezvous.DefaultGuests, "the most connections")
	flags.DurationVar(&o.Patience, "max-wait", rendezvous.DefaultPatience, "how long a member may wait for the rest of its world")
	flags.IntVar(&o.NameBytes, "max-name-bytes", rendezvous.DefaultNameBytes, "the most memory for published names")
	return cmd
}

func readSecrets(path string) (secrets [][]byte, err error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" {
			secrets = append(secrets, []byte(line))
		}
	}
	if err == nil && secrets == nil {
		err = fmt.Errorf("%s holds no secret", path)
	}
	return secrets, err
}

func serve(cmd *cobra.Command, listen string, o rendezvous.Options) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), unix.SIGINT, unix.SIGTERM)
	defer stop()
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	refusals := make(chan rendezvous.Refusal, 256)
	o.Refused = func(r rendezvous.Refusal) {
		select {
		case refusals <- r:
		default: // a stalled log must not stall the worlds
		}
	}
	ips := []netip.Addr{address.AddrPort().Addr().Unmap()}
	if address.IP == nil { // the first serves both families, if the kernel has both
		ips = []netip.Addr{netip.IPv6Unspecified(), netip.IPv4Unspecified()}
	}
	var server *rendezvous.Server
	for i := 0; i < len(ips) && server == nil; i++ {
		server, err = rendezvous.Listen(netip.AddrPortFrom(ips[i], uint16(address.Port)), o)
	}
	if err != nil {
		return fmt.Errorf("serving %s: %w", listen, err)
	}
	defer server.Close()
	fmt.Fprintln(cmd.OutOrStdout(), server.Address())
	go func() {
		for r := range refusals {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s %v: %v\n", time.Now().Format(time.RFC3339), r.Reason, r)
		}
	}()
	<-ctx.Done()
	return nil
}

func ticketCommand() *cobra.Command {
	var size int
	cmd := &cobra.Command{
		Use:   "ticket --size N HOST:PORT",
		Short: "Print a ticket for a new world that meets at an address",
		Long: `Print a ticket for a world with a random name and secret, to be set as TUTTI_JOIN.

The address is that of a "tutti serve", or a free port on the host of one of the members.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			address, err := rendezvous.ParseAddress(args[0])
			if err == nil && strings.HasPrefix(args[0], ":") {
				err = errors.New("it has no host")
			}
			if err != nil {
				return fmt.Errorf("%q: %w", args[0], err)
			}
			ticket, err := rendezvous.NewTicket(address, size)
			if err != nil {
				return fmt.Errorf("--size: %w", err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), ticket.Text())
			return err
		},
	}
	cmd.Flags().IntVarP(&size, "size", "n", 0, "the `number` of members")
	return cmd
}

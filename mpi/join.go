package mpi

import (
	"context"
	"os"
	"strconv"

	"github.com/tutti-mpi/tutti/internal/core/session"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/wireup"
	"github.com/tutti-mpi/tutti/rendezvous"
)

// environment returns the variables, with the configuration's fields in front of them.
func (c *Config) environment() func(string) string {
	if c == nil {
		return os.Getenv
	}
	own := map[string]string{
		"TUTTI_JOIN": c.Join, "TUTTI_WORLD": c.World, "TUTTI_SECRET": c.Secret,
		"TUTTI_NAME": c.Name, "TUTTI_NAME_SERVER": c.NameServer,
	}
	if c.Size != 0 {
		own["TUTTI_SIZE"] = strconv.Itoa(c.Size)
	}
	if c.Attempt != 0 {
		own["TUTTI_ATTEMPT"] = strconv.Itoa(c.Attempt)
	}
	if c.Rank != nil {
		own["TUTTI_RANK"] = strconv.Itoa(*c.Rank)
	}
	if c.Getenv == nil {
		return setting.Overlay(own, os.Getenv)
	}
	return setting.Overlay(own, c.Getenv)
}

func (c *Config) open(ctx context.Context) (*session.Session, error) {
	switch {
	case c.AllGather == nil:
		return session.Open(ctx, c.environment())
	case c.Join != "" || c.Size != 0 || c.Rank != nil:
		return nil, fault.New(fault.Arg, "AllGather settles the ranks, so Join, Size and Rank must be left out")
	}
	return session.Join(ctx, c.environment(), wireup.AllGather(c.AllGather).Join)
}

// A Ticket lets processes form a world. Its maker serves their rendezvous on a port of the
// kernel's choice, whether or not it joins them.
type Ticket struct {
	server *rendezvous.Server
	text   string
}

// NewTicket makes a ticket for a world of size members. The configuration, which may be
// nil, only supplies TUTTI_INTERFACE.
func NewTicket(size int, cfg *Config) (*Ticket, error) {
	settings, err := setting.Load(cfg.environment())
	if err != nil {
		return nil, fault.In("NewTicket", "", err)
	}
	server, ticket, err := rendezvous.Host(size, settings.Interfaces)
	if err != nil {
		return nil, fault.In("NewTicket", "", err)
	}
	return &Ticket{server, ticket.Text()}, nil
}

// Text returns the word to give every member as [Config.Join] or TUTTI_JOIN. It holds the
// world's secret.
func (t *Ticket) Text() string { return t.text }

// Close stops serving. A world that has formed goes on; otherwise a member on this host
// takes the port over.
func (t *Ticket) Close() { t.server.Close() }

package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/internal/inspect/symbol"
	"github.com/tutti-mpi/tutti/tool"
)

//go:embed report.html
var reportPage string

type profileTotal struct {
	Count, Bytes int64
	Seconds      float64
}

type rankProfile struct {
	Rank    int
	Host    string
	Seconds float64
	Sizes   []int64
	Calls   []struct {
		Name, Where string
		Site        inspect.Site `json:",omitzero"`
		profileTotal
	}
	Peers []struct {
		Rank int
		profileTotal
	}
}

type profile struct {
	Format, Title string
	Version, Size int
	Ranks         []rankProfile
}

func reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report FILE",
		Short: "Turn a profile into the page FILE.html",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			p, err := readProfile(file)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			p.Title = args[0]
			p.nameSites()
			data, err := json.Marshal(p) // which escapes <, > and &
			if err != nil {
				return err
			}
			if err := os.WriteFile(args[0]+".html", []byte(strings.Replace(reportPage, "PROFILE", string(data), 1)), 0o666); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), args[0]+".html")
			return err
		},
	}
}

func readProfile(r io.Reader) (*profile, error) {
	p, lines := new(profile), json.NewDecoder(r)
	if lines.Decode(p) != nil || p.Format != "tutti-profile" || p.Size < 1 {
		return nil, errors.New("not a profile; a rank writes its part when it ends MPI")
	}
	if p.Version != tool.ProfileVersion {
		return nil, fmt.Errorf("the profile has version %d, and this command reads %d", p.Version, tool.ProfileVersion)
	}
	for lines.More() {
		var rank rankProfile
		if err := lines.Decode(&rank); err != nil {
			return nil, err
		}
		p.Ranks = append(p.Ranks, rank)
	}
	return p, nil
}

func (p *profile) nameSites() {
	var sites []inspect.Wait
	for _, rank := range p.Ranks {
		for _, call := range rank.Calls {
			sites = append(sites, inspect.Wait{Site: call.Site})
		}
	}
	symbol.Complete([]inspect.Rank{{Waits: sites}})
	for _, rank := range p.Ranks {
		for i := range rank.Calls {
			rank.Calls[i].Where, rank.Calls[i].Site, sites = sites[0].Site.String(), inspect.Site{}, sites[1:]
		}
	}
}

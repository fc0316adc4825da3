package setting

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Joining holds the settings for worlds that form without a launcher, and for names.
type Joining struct {
	Join          string // an address or a ticket; empty to use the launcher
	World         string
	Size, Attempt int // or Unset
	Rank          int // or Unset, or AnyRank
	Name          string
	NameServer    string

	secret, secretFile string
}

// The values of numbers that were not given.
const (
	AnyRank = -1 // whatever a resource manager says
	Unset   = -2
)

// maxName bounds a name, and maxSecret a secret's file.
const maxName, maxSecret = 255, 64 << 10

func joining() []Setting {
	return []Setting{
		{
			"TUTTI_JOIN", "",
			"Join a world without a launcher: `host:port` or a ticket. If nobody serves the address, the first member that can bind it does.",
			func(v *Values, text string) error { v.Join = text; return nil },
		},
		{
			"TUTTI_WORLD", "",
			"The name of the world to join. By default it is the resource manager's name for the job, or else `world`.",
			func(v *Values, text string) error { v.World = text; return CheckName(text) },
		},
		{
			"TUTTI_SIZE", "",
			"The number of members of the world to join, unless the ticket or the resource manager gives it.",
			func(v *Values, text string) error { return parseNumber(&v.Size, text, 1) },
		},
		{
			"TUTTI_RANK", "",
			"The rank to ask for when joining. By default it is the resource manager's; with none, or with `any`, ranks are handed out host by host.",
			parseRank,
		},
		{
			"TUTTI_ATTEMPT", "",
			"Counts the restarts of the world to join. Members of different attempts never meet, and the higher one wins.",
			func(v *Values, text string) error { return parseNumber(&v.Attempt, text, 0) },
		},
		{
			"TUTTI_SECRET", "",
			"The secret, of at least 16 bytes, for `TUTTI_JOIN` and `TUTTI_NAME_SERVER`. A ticket carries its own.",
			func(v *Values, text string) error { v.secret = text; return nil },
		},
		{
			"TUTTI_SECRET_FILE", "",
			"A file that holds the secret, if `TUTTI_SECRET` is not set. White space around a secret does not count.",
			func(v *Values, text string) error { v.secretFile = text; return nil },
		},
		{
			"TUTTI_NAME", "",
			"The name by which other ranks find this process. By default it is the program's file name.",
			parseName,
		},
		{
			"TUTTI_NAME_SERVER", "",
			"The `host:port` of a `tutti serve` that keeps published names, for all jobs with the same secret. By default they stay within the job.",
			func(v *Values, text string) error { v.NameServer = text; return nil },
		},
	}
}

// conceal hides a secret, and anything that may be a ticket, even a damaged one.
func conceal(name, text string) string {
	isAddress := strings.HasSuffix(strings.TrimRight(text, "0123456789"), ":")
	if text != "" && (name == "TUTTI_SECRET" || name == "TUTTI_JOIN" && !isAddress) {
		return "(hidden)"
	}
	return text
}

// Secret returns the secret that the user has supplied.
func (j Joining) Secret() ([]byte, error) {
	switch {
	case j.secret != "":
		return []byte(j.secret), nil
	case j.secretFile == "":
		return nil, errors.New("there is no secret: set TUTTI_SECRET or TUTTI_SECRET_FILE")
	}
	file, err := os.Open(j.secretFile)
	if err != nil {
		return nil, fmt.Errorf("TUTTI_SECRET_FILE: %w", err)
	}
	defer file.Close()
	secret, err := io.ReadAll(io.LimitReader(file, maxSecret+1))
	if err == nil && len(secret) > maxSecret {
		err = fmt.Errorf("%s is longer than %d bytes", j.secretFile, maxSecret)
	}
	if err != nil {
		return nil, fmt.Errorf("TUTTI_SECRET_FILE: %w", err)
	}
	return bytes.TrimSpace(secret), nil
}

// CheckName refuses a name that is too long, or that C could not hold.
func CheckName(name string) error {
	if len(name) > maxName || strings.ContainsRune(name, 0) {
		return fmt.Errorf("a name has at most %d bytes, none of them zero", maxName)
	}
	return nil
}

// ProgramName returns the name that a process has by default.
func ProgramName() string {
	if len(os.Args) == 0 || os.Args[0] == "" {
		return "unnamed"
	}
	name := filepath.Base(os.Args[0])
	return name[:min(len(name), maxName)]
}

func parseName(v *Values, text string) error {
	if v.Name = text; text == "" {
		v.Name = ProgramName()
	}
	return CheckName(text)
}

func parseRank(v *Values, text string) error {
	if strings.EqualFold(text, "any") {
		v.Rank = AnyRank
		return nil
	}
	return parseNumber(&v.Rank, text, 0)
}

func parseNumber(n *int, text string, least int) error {
	if *n = Unset; text == "" {
		return nil
	}
	parsed, err := strconv.ParseInt(text, 10, 32)
	if *n = int(parsed); err != nil || *n < least {
		return fmt.Errorf("want a whole number from %d", least)
	}
	return nil
}

// Overlay returns an environment in which a program's own settings come first. One that
// names a world itself takes no rank from a resource manager, which would give the same one
// to all the members in a process, and nothing from variables that describe another world.
func Overlay(own map[string]string, getenv func(string) string) func(string) string {
	another := getenv("TUTTI_JOIN") != "" && getenv("TUTTI_JOIN") != own["TUTTI_JOIN"]
	return func(name string) string {
		switch {
		case own[name] != "":
			return own[name]
		case name == "TUTTI_SECRET" && own["TUTTI_SECRET_FILE"] != "":
			return ""
		case own["TUTTI_JOIN"] == "":
		case name == "TUTTI_RANK" && (getenv(name) == "" || another):
			return "any"
		case (name == "TUTTI_WORLD" || name == "TUTTI_SIZE" || name == "TUTTI_ATTEMPT") && another:
			return ""
		}
		return getenv(name)
	}
}

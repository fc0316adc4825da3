package launch

import (
	"os"
	"slices"
	"strings"
)

// An environment is a list of NAME=VALUE settings in which each name comes once.
type environment struct {
	list  []string
	index map[string]int
}

func variableName(setting string) string {
	name, _, _ := strings.Cut(setting, "=")
	return name
}

func (e *environment) set(settings ...string) {
	for _, setting := range settings {
		if i, ok := e.index[variableName(setting)]; ok {
			e.list[i] = setting
		} else {
			e.index[variableName(setting)], e.list = len(e.list), append(e.list, setting)
		}
	}
}

func (e *environment) lookup(name string) (string, bool) {
	i, ok := e.index[name]
	if !ok {
		return "", false
	}
	return strings.TrimPrefix(e.list[i][len(name):], "="), true
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// describesRank reports whether a setting says who a rank is. One that comes
// from an enclosing job would mislead the rank.
func describesRank(setting string) bool {
	return hasAnyPrefix(setting, "PMI_FD=", "PMI_PORT=", "PMI_ID=", "PMI_RANK=", "PMI_SIZE=", "PMI_JOBID=", "PMI_SPAWNED=",
		"MPI_LOCALRANKID=", "OMPI_COMM_WORLD_", "PMIX_") && !strings.HasPrefix(setting, "PMIX_MCA_")
}

// describesLogin reports whether a setting is true only where it was made.
func describesLogin(setting string) bool {
	return hasAnyPrefix(setting, "HOSTNAME=", "HOST=", "DISPLAY=", "SSH_", "XDG_RUNTIME_DIR=", "XDG_SESSION_", "KRB5CCNAME=")
}

// inherit returns what a program's ranks get from the launcher's and the agent's surroundings.
func (a *agent) inherit(p Program) *environment {
	settings := p.Inherit
	switch own := os.Environ(); {
	case !a.remote:
	case a.plan.Remote.Method == Srun:
		// srun has carried the environment here, and has corrected it for this node.
		wanted := map[string]bool{}
		for _, setting := range p.Inherit {
			wanted[variableName(setting)] = true
		}
		settings = slices.Concat(p.Inherit, slices.DeleteFunc(own, func(s string) bool {
			return !wanted[variableName(s)] && !strings.HasPrefix(s, "SLURM")
		}))
	default:
		settings = slices.Concat(own, slices.DeleteFunc(slices.Clone(p.Inherit), describesLogin))
	}
	e := &environment{index: make(map[string]int, len(settings)+16)}
	// Defaults: MPICH 5 stops if it finds both PMI and PMIx, and gfortran buffers its output.
	e.set("MPIR_CVAR_PMI_VERSION=1", "GFORTRAN_UNBUFFERED_PRECONNECTED=y")
	if name := a.plan.Remote.Interface; name != "" {
		e.set("TUTTI_INTERFACE=" + name)
	}
	for _, setting := range settings {
		if !describesRank(setting) {
			e.set(setting)
		}
	}
	if _, ok := e.lookup("PWD"); ok {
		e.set("PWD=" + p.Dir)
	}
	return e
}

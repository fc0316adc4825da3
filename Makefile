# make          build into build/, laid out like an installed tree
# make test     run the tests; those that need another MPI skip without it
# make lint     run golangci-lint
# make bench    time Tutti beside the installed peers; BENCH='-h' lists the flags
# make install  copy the tree to $(DESTDIR)$(PREFIX)

GO ?= go
PREFIX ?= /usr/local
BUILD = build

# Recipes read these from the environment, so that any path stays one word.
export PREFIX DESTDIR

# The folders of build/ that are installed.
TREE = bin include lib

# Packages whose goroutines share memory; their tests run under the race
# detector. The rest compute, or only drive other programs.
RACY = /(mpi|launch|rendezvous|internal/(core|engine|inspect|transport|wireup))(/|$$)

.PHONY: all command test lint bench install clean

all: command

include capi/capi.mk
include capi/fortran/fortran.mk

# Go knows what is out of date, so this always asks it. Without cgo the command
# is static, and can be copied to any host as its agent.
command:
	CGO_ENABLED=0 $(GO) build -o $(BUILD)/bin/tutti ./cmd/tutti
	ln -sf tutti $(BUILD)/bin/mpiexec
	ln -sf tutti $(BUILD)/bin/mpirun

# -count=1: the test cache cannot see the sources of programs that tests build.
test:
	$(GO) test -count=1 -race $$($(GO) list ./... | grep -E '$(RACY)')
	$(GO) test -count=1 $$($(GO) list ./... | grep -vE '$(RACY)')

lint:
	golangci-lint run ./...

bench:
	$(GO) run ./bench $(BENCH)

# Not every shell expands PREFIX=~/dir. --remove-destination leaves running jobs
# their old files.
install: all
	case $$PREFIX in "~/"*) PREFIX=$$HOME/$${PREFIX#??} ;; esac; \
	mkdir -p -- "$$DESTDIR$$PREFIX" && \
	cp -RP --remove-destination -- $(TREE:%=$(BUILD)/%) "$$DESTDIR$$PREFIX/"

clean:
	rm -rf $(BUILD)

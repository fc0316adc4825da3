# The C libraries, headers and compiler wrappers. The Makefile includes this.

CFLAGS ?= -O2
LIBMPI_FLAGS = -Wall -Werror -shared -fPIC -pthread -Ibuild/include -Icapi/libmpi \
	-Wl,--version-script=capi/libmpi/exports.map -Wl,-z,nodelete
LIBMPI_SOURCES = $(wildcard capi/libmpi/*) capi/bridge/bridge.h
GENERATED = build/include/mpi.h build/include/mpi_abi.h build/obj/entries.c build/obj/entries_abi.c

# A program's signal handlers may run on a Go stack, which therefore must not shrink
# (see AdoptThread), and its threads must get no signals from Go.
ENGINE_GODEBUG = gcshrinkstackoff=1,asyncpreemptoff=1

.PHONY: capi engine generate

all: capi

capi: engine build/lib/libmpi.so.12 build/lib/libmpi_abi.so.1
	mkdir -p build/bin build/lib/pkgconfig
	cp -u capi/wrapper/mpicc build/bin/
	cp -u capi/wrapper/*.pc build/lib/pkgconfig/
	for name in mpicxx mpic++ mpicc_abi mpicxx_abi; do ln -sf mpicc build/bin/$$name; done
	for name in libmpi.so libmpich.so libmpich.so.12; do ln -sf libmpi.so.12 build/lib/$$name; done
	ln -sf libmpi_abi.so.1 build/lib/libmpi_abi.so
	for name in mpi mpi-c mpi-cxx; do ln -sf tutti.pc build/lib/pkgconfig/$$name.pc; done

# Go also writes a header, which is not for the installed tree.
engine:
	$(GO) build -buildmode=c-shared -buildvcs=false -ldflags=-X=runtime.godebugDefault=$(ENGINE_GODEBUG) \
		-o build/lib/libtutti.so ./capi/libtutti
	rm -f build/lib/libtutti.h

$(GENERATED): build/obj/generated ;

build/obj/generated: $(wildcard capi/table/* capi/gen/*)
	$(GO) run ./capi/gen -c build
	touch $@

build/lib/libmpi.so.12: build/obj/entries.c $(GENERATED) $(LIBMPI_SOURCES)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LIBMPI_FLAGS) -Wl,-soname,$(@F) $(LDFLAGS) -o $@ $< capi/libmpi/library.c -ldl

build/lib/libmpi_abi.so.1: build/obj/entries_abi.c $(GENERATED) $(LIBMPI_SOURCES)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LIBMPI_FLAGS) -DMPI_ABI -Wl,-soname,$(@F) $(LDFLAGS) -o $@ $< capi/libmpi/library.c -ldl

generate:
	$(GO) run ./capi/gen

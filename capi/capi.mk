# The C libraries, headers and compiler wrappers. The Makefile includes this.

CFLAGS ?= -O2
LIBMPI_FLAGS = -Wall -Werror -shared -fPIC -pthread -I$(BUILD)/include -Icapi/libmpi \
	-Wl,--version-script=capi/libmpi/exports.map -Wl,-z,nodelete
LIBMPI_SOURCES = $(wildcard capi/libmpi/*) capi/bridge/bridge.h
GENERATED = $(BUILD)/include/mpi.h $(BUILD)/include/mpi_abi.h $(BUILD)/obj/entries.c $(BUILD)/obj/entries_abi.c

# A program's signal handlers may run on a Go stack, which therefore must not shrink
# (see sys.ReserveStack), and its threads must get no signals from Go.
ENGINE_GODEBUG = gcshrinkstackoff=1,asyncpreemptoff=1

.PHONY: capi engine libpmi generate

all: capi libpmi

capi: engine $(BUILD)/lib/libmpi.so.12 $(BUILD)/lib/libmpi_abi.so.1
	mkdir -p $(BUILD)/bin $(BUILD)/lib/pkgconfig
	cp -u capi/wrapper/mpicc $(BUILD)/bin/
	cp -u capi/wrapper/*.pc $(BUILD)/lib/pkgconfig/
	for name in mpicxx mpic++ mpicc_abi mpicxx_abi; do ln -sf mpicc $(BUILD)/bin/$$name; done
	for name in libmpi.so libmpich.so libmpich.so.12; do ln -sf libmpi.so.12 $(BUILD)/lib/$$name; done
	ln -sf libmpi_abi.so.1 $(BUILD)/lib/libmpi_abi.so
	for name in mpi mpi-c mpi-cxx; do ln -sf tutti.pc $(BUILD)/lib/pkgconfig/$$name.pc; done

# Go also writes a header, which is not for the installed tree.
engine:
	$(GO) build -buildmode=c-shared -buildvcs=false -ldflags=-X=runtime.godebugDefault=$(ENGINE_GODEBUG) \
		-o $(BUILD)/lib/libtutti.so ./capi/libtutti
	rm -f $(BUILD)/lib/libtutti.h

# One library has both interfaces, under the names that programs ask for.
libpmi:
	$(GO) build -buildmode=c-shared -buildvcs=false -ldflags=-X=runtime.godebugDefault=$(ENGINE_GODEBUG) \
		-o $(BUILD)/lib/libpmi.so.0 ./capi/libpmi
	rm -f $(BUILD)/lib/libpmi.so.h
	for name in libpmi.so libpmi2.so libpmi2.so.0; do ln -sf libpmi.so.0 $(BUILD)/lib/$$name; done
	mkdir -p $(BUILD)/include
	cp -u capi/libpmi/include/*.h $(BUILD)/include/

$(GENERATED): $(BUILD)/obj/generated ;

$(BUILD)/obj/generated: $(wildcard capi/table/* capi/gen/*)
	$(GO) run ./capi/gen -c $(BUILD)
	touch $@

$(BUILD)/lib/libmpi.so.12: $(BUILD)/obj/entries.c $(GENERATED) $(LIBMPI_SOURCES)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LIBMPI_FLAGS) -Wl,-soname,$(@F) $(LDFLAGS) -o $@ $< capi/libmpi/library.c capi/libmpi/chain.c -ldl

$(BUILD)/lib/libmpi_abi.so.1: $(BUILD)/obj/entries_abi.c $(GENERATED) $(LIBMPI_SOURCES)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LIBMPI_FLAGS) -DMPI_ABI -Wl,-soname,$(@F) $(LDFLAGS) -o $@ $< capi/libmpi/library.c capi/libmpi/chain.c -ldl

include capi/mqd/mqd.mk

generate:
	$(GO) run ./capi/gen

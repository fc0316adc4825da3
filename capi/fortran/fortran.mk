# The Fortran library, header and modules, which are built if GFORTRAN is installed.
# The Makefile includes this.

GFORTRAN ?= gfortran
FORTRAN_OBJ = $(BUILD)/obj/fortran
FORTRAN_SOURCES = $(addprefix $(FORTRAN_OBJ)/,procedures.c base.f90 mpi.f90 mpi_f08.f90)
FORTRAN_HEADERS = $(wildcard capi/fortran/lib/*.h) capi/bridge/bridge.h $(BUILD)/include/mpi.h
# The aliases are assembler directives, which link-time optimisation would lose.
FORTRAN_CFLAGS = -Wall -Werror -fPIC -fno-plt -fno-lto -I$(BUILD)/include -Icapi/fortran/lib

.PHONY: fortran bench-fortran

ifneq ($(shell command -v $(GFORTRAN)),)
all: fortran
endif

fortran: capi $(BUILD)/lib/libmpifort.so.12 $(BUILD)/include/mpi.mod $(BUILD)/include/mpi_f08.mod
	for name in mpifort mpif90 mpif77; do ln -sf mpicc $(BUILD)/bin/$$name; done
	for name in libmpifort.so libmpichfort.so libmpichfort.so.12; do ln -sf libmpifort.so.12 $(BUILD)/lib/$$name; done
	cp -u capi/fortran/tutti-fort.pc $(BUILD)/lib/pkgconfig/
	ln -sf tutti-fort.pc $(BUILD)/lib/pkgconfig/mpi-fort.pc

$(FORTRAN_SOURCES): $(FORTRAN_OBJ)/generated ;

$(FORTRAN_OBJ)/generated: $(wildcard capi/table/* capi/fortran/gen/*)
	$(GO) run ./capi/fortran/gen $(BUILD)
	touch $@

$(FORTRAN_OBJ)/base.o: $(FORTRAN_OBJ)/base.f90
	$(GFORTRAN) -O1 -fPIC -J$(@D) -c -o $@ $<

# These modules only declare. gfortran does not touch a module that has not changed.
$(BUILD)/include/%.mod: $(FORTRAN_OBJ)/%.f90 $(FORTRAN_OBJ)/base.o
	$(GFORTRAN) -fsyntax-only -I$(FORTRAN_OBJ) -J$(@D) $<
	touch $@

# Its procedures only forward, so more optimisation would add nothing but build time.
$(FORTRAN_OBJ)/procedures.o: $(FORTRAN_OBJ)/procedures.c $(FORTRAN_HEADERS)
	$(CC) $(CFLAGS) -O1 $(FORTRAN_CFLAGS) -c -o $@ $<

$(BUILD)/lib/libmpifort.so.12: $(FORTRAN_OBJ)/procedures.o $(FORTRAN_OBJ)/base.o $(wildcard capi/fortran/lib/*) \
		| $(BUILD)/lib/libmpi.so.12
	$(CC) $(CFLAGS) $(FORTRAN_CFLAGS) -shared -Wl,-soname,$(@F) -Wl,--version-script=capi/fortran/lib/exports.map \
		-Wl,-rpath,'$$ORIGIN' -Wl,-z,defs -Wl,-z,nodelete $(LDFLAGS) -o $@ $(filter %.o %.c,$^) $(BUILD)/lib/libmpi.so.12

# Times each module beside C.
FBENCH = $(BUILD)/bin/mpifort -O2 bench/fbench/fbench.F90 $(FORTRAN_OBJ)/twin.o
bench-fortran: all
	$(BUILD)/bin/mpicc -O2 -c -o $(FORTRAN_OBJ)/twin.o bench/fbench/twin.c
	$(FBENCH) -DBINDING=mpi -DREQUEST=integer -o $(FORTRAN_OBJ)/fbench
	$(FBENCH) -DBINDING=mpi_f08 '-DREQUEST=type(MPI_Request)' -o $(FORTRAN_OBJ)/fbench08
	$(BUILD)/bin/mpiexec -n 2 $(FORTRAN_OBJ)/fbench
	$(BUILD)/bin/mpiexec -n 2 $(FORTRAN_OBJ)/fbench08

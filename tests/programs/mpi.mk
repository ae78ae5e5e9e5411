# NAME.c built against each MPI. Every result runs as it is, with nothing set in its environment.
#
#   NAME.mpich, NAME.openmpi                 Debian's, in the target `mpi`
#   NAME.mpich5, NAME.openmpi4, NAME.openmpi5 and NAME.intel
#                                            those of tools/clients.sh, in the target `clients`

CLIENTS = $(top)/build/clients
for_mpis = $(foreach mpi,$(1),mpi_cases.$(mpi) mpi_hello.$(mpi) mpi_init.$(mpi) hangs.$(mpi) spawns.$(mpi))

all: mpi
mpi: $(call for_mpis,mpich openmpi)
clients: $(call for_mpis,mpich5 openmpi4 openmpi5 intel)
.PHONY: mpi clients

# $(call build_with,CLIENT_WITH_THE_HEADER,CLIENT_WITH_THE_LIBRARY,OUTPUT)
build_with = $(CC) $(FLAGS) -isystem $(CLIENTS)/$(1)/include $< -o $(3) \
  -L$(CLIENTS)/$(2)/lib -Wl,-rpath,$(CLIENTS)/$(2)/lib -lmpi

%.openmpi: %.c $(HEADERS)
	mpicc.openmpi $(FLAGS) $< -o $@
%.mpich5: %.c $(HEADERS) $(CLIENTS)/mpich5/installed
	$(call build_with,mpich5,mpich5,$@)
%.openmpi4: %.c $(HEADERS) $(CLIENTS)/openmpi4/installed
	$(call build_with,openmpi4,openmpi4,$@)
%.openmpi5: %.c $(HEADERS) $(CLIENTS)/openmpi5/installed
	$(call build_with,openmpi5,openmpi5,$@)

# Intel's runtime comes without a header, but has MPICH's ABI. It finds its own parts only through
# variables, so NAME.intel is a script that sets them and becomes NAME.intel.bin.
INTEL = $(CLIENTS)/intel
INTEL_VARIABLES = I_MPI_ROOT=$(INTEL) FI_PROVIDER_PATH=$(INTEL)/lib \
  LD_LIBRARY_PATH=$(INTEL)/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}
%.intel: %.c $(HEADERS) $(CLIENTS)/mpich5/installed $(INTEL)/installed
	$(call build_with,mpich5,intel,$@.bin)
	printf '%s\n' '#!/bin/sh' 'export $(INTEL_VARIABLES)' 'exec "$$0.bin" "$$@"' >$@
	chmod +x $@

# Builds the examples and the test and benchmark programs as a user would: against an installed muster.
#
#   make -f tests/programs/Makefile -C OUTPUT_FOLDER PREFIX=... [TARGET...]

top := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))/../..)
vpath %.c $(top)/doc/examples $(top)/tests/programs $(top)/tests/bench
vpath %.cpp $(top)/doc/examples $(top)/tests/programs

FLAGS = -O2 -g -Wall -Wextra -Werror -pthread $(EXTRA_FLAGS)
MUSTER = $(shell PKG_CONFIG_PATH=$(PREFIX)/lib/pkgconfig pkg-config --cflags --libs muster) \
  -Wl,-rpath,$(PREFIX)/lib
HEADERS = $(wildcard $(top)/include/muster/* $(top)/tests/programs/*.h* $(top)/tests/bench/*.h \
  $(top)/doc/examples/*.h)

all: demo native pmi bench
demo: wire_up mpi_hello.mpich
native: wire_up neighbours api_cases nccl_live growth
pmi: pmi2_cases mpi_hello.mpich mpi_cases.mpich
bench: wireup.pmi2 wireup.muster floor get_cost footprint growth delay_line
.PHONY: all demo native pmi bench

%: %.c $(HEADERS)
	$(CC) $(FLAGS) $< -o $@ $(MUSTER)
%: %.cpp $(HEADERS)
	$(CXX) -std=c++20 $(FLAGS) -O1 $< -o $@ $(MUSTER)
%.mpich: %.c $(HEADERS)
	mpicc.mpich $(FLAGS) $< -o $@

api_cases: cases.o api_cases.o collective_cases.o channel_cases.o cuda_cases.o \
  arithmetic_cases.o fork_cases.o
	$(CXX) $(FLAGS) $^ -o $@ $(MUSTER) -ldl
%.o: %.cpp $(HEADERS)
	$(CXX) -std=c++20 $(FLAGS) -O1 -c $< -o $@ -I$(PREFIX)/include

floor delay_line: %: %.c
	$(CC) $(FLAGS) $< -o $@
pmi2_cases: pmi2_cases.c $(HEADERS)
	$(CC) $(FLAGS) $< -o $@ -lpmi2
wireup.pmi2: wireup.c
	$(CC) $(FLAGS) -DWITH_PMI2 $< -o $@ -lpmi2
wireup.muster: wireup.c $(HEADERS)
	$(CC) $(FLAGS) -DWITH_MUSTER $< -o $@ $(MUSTER)

include $(wildcard $(top)/tests/programs/*.mk)

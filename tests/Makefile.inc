# ---- Unit tests: `make check`. tests/unit/test.hpp says how to write and choose them. ----

check_PROGRAMS = unit-tests
TESTS = unit-tests

nodist_unit_tests_SOURCES = units/tests/unit.cpp
unit_tests_CPPFLAGS = $(AM_CPPFLAGS) -DMUSTER_GOLDEN_DIR='"$(abs_srcdir)/tests/unit/golden"'
# The tests' own code is not worth optimizing. The code under test is the same as is installed.
unit_tests_CXXFLAGS = $(CODE_FLAGS)
units/tests/unit_tests-unit.$(OBJEXT): CXXFLAGS += -O0
unit_tests_LDADD = libclient.la liblaunch.la $(DAEMON_LIBS)
# Not from configure, since Check may be installed after that has run.
unit_tests_LDFLAGS = $(AM_LDFLAGS) $$($(PKG_CONFIG) --libs check)

# ---- libFuzzer targets: `make fuzz`, in a build by clang with -fsanitize=fuzzer-no-link ----

EXTRA_PROGRAMS = fuzz scale made-up-step
CLEANFILES += $(EXTRA_PROGRAMS)

nodist_fuzz_SOURCES = units/tests/fuzz.cpp
fuzz_SOURCES = \
  src/cli/doctor/files.cpp src/cli/doctor/plugstack.cpp src/cli/doctor/slurm_conf.cpp
fuzz_LDADD = libclient.la liblaunch.la $(DAEMON_LIBS)
fuzz_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
fuzz_CPPFLAGS = $(AM_CPPFLAGS)

# ---- The scale simulator: `make scale` ----

nodist_scale_SOURCES = units/tests/scale.cpp
scale_LDADD = $(DAEMON_LIBS)

# ---- A PMIx server for a step of any size, for the benchmark of PMIx_Init ----

made_up_step_SOURCES = tests/bench/made_up_step.cpp
made_up_step_LDADD = $(DAEMON_LIBS)

# ---- Unit tests: `make check`. tests/unit/test.hpp says how to write and choose them. ----

if WITH_CHECK
check_PROGRAMS = unit-tests
TESTS = unit-tests
endif

unit_tests_SOURCES = \
  plugin/rendezvous.cpp \
  tests/unit/base_test.cpp \
  tests/unit/collective_test.cpp \
  tests/unit/fake_step.cpp tests/unit/fake_step.hpp \
  tests/unit/fetch_test.cpp \
  tests/unit/hub_test.cpp \
  tests/unit/kernel_test.cpp \
  tests/unit/link_test.cpp \
  tests/unit/peer_test.cpp \
  tests/unit/plan_test.cpp \
  tests/unit/pmi_test.cpp \
  tests/unit/simulation_test.cpp \
  tests/unit/step_calls.hpp \
  tests/unit/table_test.cpp \
  tests/unit/test.cpp tests/unit/test.hpp \
  tests/unit/traits_test.cpp \
  tests/unit/verdict_test.cpp \
  tests/unit/wire_test.cpp
unit_tests_CPPFLAGS = $(AM_CPPFLAGS) -DMUSTER_GOLDEN_DIR='"$(abs_srcdir)/tests/unit/golden"'
unit_tests_LDADD = libdialect.la libio.la libcore.la libclient.la liblaunch.la $(FOUNDATION) \
  $(CHECK_LIBS)

EXTRA_DIST += \
  tests/unit/golden/keys.hex \
  tests/unit/golden/launch.hex \
  tests/unit/golden/local.hex \
  tests/unit/golden/peer.hex \
  tests/unit/golden/pmix.hex \
  tests/unit/golden/step.hex \
  tests/unit/golden/table.hex

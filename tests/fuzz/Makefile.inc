# ---- libFuzzer targets: `make fuzz`, in a build by clang with -fsanitize=fuzzer-no-link. ----

EXTRA_PROGRAMS = fuzz
fuzz_SOURCES = \
  plugin/rendezvous.cpp \
  src/doctor/files.cpp src/doctor/plugstack.cpp src/doctor/slurm_conf.cpp \
  tests/fuzz/formats.cpp \
  tests/fuzz/fuzz.cpp tests/fuzz/fuzz.hpp \
  tests/fuzz/peers.cpp \
  tests/fuzz/protocols.cpp
fuzz_CPPFLAGS = $(AM_CPPFLAGS)
fuzz_LDADD = libdialect.la libio.la libcore.la libclient.la $(FOUNDATION)
fuzz_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
if WITH_PMIX
fuzz_SOURCES += \
  src/pmix/delta.cpp src/pmix/depot.cpp src/pmix/fence_data.cpp src/pmix/job.cpp \
  src/pmix/line.cpp src/pmix/lookout.cpp src/pmix/request.cpp src/pmix/values.cpp \
  tests/fuzz/pmix.cpp
fuzz_LDADD += $(PMIX_LIBS)
fuzz_LDFLAGS += -Wl,--wrap=PMIx_Data_unpack
endif
CLEANFILES += fuzz

ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir) \
  -DMUSTER_VERSION='"$(PACKAGE_VERSION)"' \
  $(SLURM_CPPFLAGS) $(SODIUM_CFLAGS) $(HWLOC_CFLAGS) $(LIBDW_CFLAGS)
AM_CFLAGS = -Wall -Wextra -Wno-unused-parameter
CODE_FLAGS = -Wall -Wextra -pthread -fopenmp-simd -ffunction-sections -fdata-sections -fPIC \
  -fno-semantic-interposition
AM_CXXFLAGS = $(CODE_FLAGS) -include standard.hpp
AM_LDFLAGS = -pthread -Wl,--gc-sections -Wl,--as-needed

EXTRA_DIST = README.md CHANGELOG.md LICENSE dev doc plugin pyproject.toml src
CLEANFILES = $(BUILT_SOURCES)

BUILT_SOURCES = installation.hpp standard.hpp standard.hpp.gch
installation.hpp: Makefile
	$(AM_V_GEN)printf '%s\n' '#pragma once' \
	  'inline constexpr const char *kLibexecDir = "$(pkglibexecdir)";' \
	  'inline constexpr const char *kCommandPath = "$(bindir)/muster";' \
	  'inline constexpr const char *kPluginDir = "$(slurmplugindir)";' >$@

# Nearly every unit needs these headers, so they are compiled once.
standard.hpp: Makefile
	$(AM_V_GEN)printf '#include <%s>\n' algorithm array atomic charconv chrono deque functional list \
	  map memory mutex optional set span string tuple unordered_map variant vector fmt/core.h >$@
standard.hpp.gch: standard.hpp
	$(AM_V_CXX)$(CXX) $(CPPFLAGS) $(CODE_FLAGS) $(CXXFLAGS) -x c++-header -c $< -o $@

# ---- Each folder is compiled as one unit: units/FOLDER.cpp includes all of FOLDER/*.cpp. ----
#
# A folder's sources share most of their headers and templates, so this is several times as fast as
# compiling each. Even file-local names must therefore differ within a folder.

units/%.cpp: FORCE
	@$(MKDIR_P) $(@D)
	@printf '#include "%s"\n' $(patsubst $(srcdir)/%,%,$(sort $(wildcard $(srcdir)/$*/*.cpp))) >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@
FORCE:
.PHONY: FORCE
.PRECIOUS: units/%.cpp

# These run once in a step or a command, and compile faster with less optimisation.
RUN_ONCE = units/src/cli.o units/src/cli/doctor.o units/src/cleanup.o units/src/topology.o units/src/unwind.o \
  units/src/stacks.lo units/src/spawn.lo units/src/spawned.o \
  units/src/env.lo units/src/host.lo units/src/launch.lo units/src/netselect.lo units/plugin.lo \
  units/src/lib/nccl.lo
$(RUN_ONCE): override CXXFLAGS := $(patsubst -O2,-O1,$(CXXFLAGS))

clean-local:
	if [ -d units ]; then find units -name '*.cpp' -delete; fi

noinst_LTLIBRARIES = libcommon.la liblaunch.la libdaemon.la libclient.la libcompat.la

nodist_libcommon_la_SOURCES = units/src/util.cpp units/src/wire.cpp units/src/table.cpp \
  units/src/process.cpp

nodist_liblaunch_la_SOURCES = units/src/launch.cpp

nodist_libdaemon_la_SOURCES = \
  units/src/io.cpp units/src/step.cpp units/src/overlay.cpp units/src/health.cpp \
  units/src/exchange.cpp units/src/kvs.cpp units/src/netselect.cpp units/src/core.cpp \
  units/src/host.cpp units/src/env.cpp units/src/proto/native.cpp units/src/proto/pmi.cpp units/src/proto/pmix.cpp \
  units/src/proto/torch.cpp units/src/proto/vw.cpp units/src/stacks.cpp \
  units/src/spawn.cpp
libdaemon_la_LIBADD = $(SODIUM_LIBS)

nodist_libclient_la_SOURCES = \
  units/src/lib/client.cpp units/src/lib/comm.cpp units/src/lib/cuda.cpp units/src/lib/nccl.cpp

nodist_libcompat_la_SOURCES = units/src/lib/compat.cpp

DAEMON_LIBS = libdaemon.la libcommon.la

# ---- The daemons and the command ----

pkglibexec_PROGRAMS = muster-agent muster-hub muster-cleanup muster-topology muster-stacks \
  muster-spawned
bin_PROGRAMS = muster

nodist_muster_agent_SOURCES = units/src/agent.cpp
muster_agent_LDADD = $(DAEMON_LIBS)
muster_agent_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME)

nodist_muster_hub_SOURCES = units/src/hub.cpp
muster_hub_LDADD = $(DAEMON_LIBS)
muster_hub_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME)

nodist_muster_cleanup_SOURCES = units/src/cleanup.cpp
muster_cleanup_LDADD = $(DAEMON_LIBS)
muster_cleanup_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME)

nodist_muster_topology_SOURCES = units/src/topology.cpp
muster_topology_LDADD = libcommon.la $(HWLOC_LIBS)
muster_topology_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME)

nodist_muster_stacks_SOURCES = units/src/unwind.cpp
muster_stacks_LDADD = libcommon.la $(LIBDW_LIBS)
muster_stacks_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME)

nodist_muster_spawned_SOURCES = units/src/spawned.cpp
muster_spawned_LDADD = libcommon.la
muster_spawned_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME)

nodist_muster_SOURCES = units/src/cli.cpp units/src/cli/doctor.cpp
muster_LDADD = libclient.la liblaunch.la libcommon.la
muster_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME)

# ---- libmuster ----

lib_LTLIBRARIES = libmuster.la
pkginclude_HEADERS = include/muster/muster.h include/muster/muster.hpp include/muster/nccl.h
pkgconfig_DATA = muster.pc

nodist_libmuster_la_SOURCES = units/src/lib/api.cpp
libmuster_la_LIBADD = libclient.la libcommon.la
# nodelete, here and in the drop-in libraries, because an exit handler would outlive dlclose().
libmuster_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 -Wl,-z,nodelete \
  -Wl,--version-script=$(srcdir)/src/lib/api/libmuster.map
EXTRA_libmuster_la_DEPENDENCIES = src/lib/api/libmuster.map

# ---- Drop-ins for Slurm's PMI libraries, in a folder that the loader searches only if told to ----

compatdir = $(pkglibdir)/compat
compat_LTLIBRARIES = libpmi.la libpmi2.la

COMPAT_LIBS = libcompat.la libclient.la libcommon.la
COMPAT_LINKING = $(AM_LDFLAGS) -version-info 0:0:0 -Wl,-z,nodelete \
  -Wl,--version-script=$(srcdir)/src/lib/compat/compat.map

nodist_libpmi_la_SOURCES = units/src/lib/compat/pmi.cpp
libpmi_la_LIBADD = $(COMPAT_LIBS)
libpmi_la_LDFLAGS = $(COMPAT_LINKING)
EXTRA_libpmi_la_DEPENDENCIES = src/lib/compat/compat.map

nodist_libpmi2_la_SOURCES = units/src/lib/compat/pmi2.cpp
libpmi2_la_LIBADD = $(COMPAT_LIBS)
libpmi2_la_LDFLAGS = $(COMPAT_LINKING)
EXTRA_libpmi2_la_DEPENDENCIES = src/lib/compat/compat.map

# ---- The Slurm plugins. Their host supplies Slurm's symbols. ----

if WITH_SLURM
slurmplugin_LTLIBRARIES = spank_muster.la mpi_muster.la
endif

# nodelete, because its exit handler outlives Slurm's dlclose().
nodist_spank_muster_la_SOURCES = units/plugin.cpp
spank_muster_la_LIBADD = liblaunch.la libcommon.la
spank_muster_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -Wl,-z,nodelete,-z,now \
  -Wl,--version-script=$(srcdir)/plugin/spank.map
# As C, because libtool would otherwise add the shared C++ runtime whatever it is told.
spank_muster_la_LINK = $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CC) \
  $(CODE_FLAGS) $(CXXFLAGS) $(spank_muster_la_LDFLAGS) $(PLUGIN_RUNTIME) $(LDFLAGS) -o $@
EXTRA_spank_muster_la_DEPENDENCIES = plugin/spank.map

mpi_muster_la_SOURCES = plugin/mpi.c
mpi_muster_la_CPPFLAGS = $(AM_CPPFLAGS) -D_GNU_SOURCE=1
mpi_muster_la_LDFLAGS = -module -avoid-version

install-data-hook:
	rm -f "$(DESTDIR)$(slurmplugindir)"/spank_muster.la "$(DESTDIR)$(slurmplugindir)"/mpi_muster.la

uninstall-local:
	rm -f "$(DESTDIR)$(slurmplugindir)"/spank_muster.so "$(DESTDIR)$(slurmplugindir)"/mpi_muster.so

include tests/Makefile.inc
include packaging/Makefile.inc
include doc/man/Makefile.inc

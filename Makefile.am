ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir) \
  -DMUSTER_VERSION='"$(PACKAGE_VERSION)"' \
  $(SLURM_CPPFLAGS) $(SODIUM_CFLAGS) $(PMIX_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -Wall -Wextra -Wno-unused-parameter
AM_CXXFLAGS = -Wall -Wextra -pthread -ffunction-sections -fdata-sections \
  -fno-semantic-interposition $(LTO)
AM_LDFLAGS = -pthread -Wl,--gc-sections -Wl,--as-needed

EXTRA_DIST = README.md CHANGELOG.md LICENSE dev doc plugin/spank.map src/api/libmuster.map
CLEANFILES = installation.hpp

# ---- The layers, as libraries that are never installed. Each uses only those above it. ----

noinst_LTLIBRARIES = libbase.la libwire.la libstore.la libcore.la libio.la libdialect.la \
  liblaunch.la libclient.la

libbase_la_SOURCES = \
  src/base/alarm.hpp \
  src/base/bytes.hpp \
  src/base/failure.cpp src/base/failure.hpp \
  src/base/fd.cpp src/base/fd.hpp \
  src/base/lifetime.hpp \
  src/base/limits.cpp src/base/limits.hpp \
  src/base/rank_set.cpp src/base/rank_set.hpp \
  src/base/settings.cpp src/base/settings.hpp \
  src/base/socket.cpp src/base/socket.hpp \
  src/base/status.cpp src/base/status.hpp \
  src/base/tcp.cpp src/base/tcp.hpp \
  src/base/text.cpp src/base/text.hpp \
  src/base/tree.hpp \
  src/base/types.hpp

libwire_la_SOURCES = \
  src/wire/codec.hpp \
  src/wire/connection.cpp src/wire/connection.hpp \
  src/wire/frame.cpp src/wire/frame.hpp \
  src/wire/launch.hpp \
  src/wire/local.hpp \
  src/wire/pmix.hpp \
  src/wire/records.hpp \
  src/wire/status.cpp src/wire/status.hpp \
  src/wire/step.hpp \
  src/wire/torch.hpp

libstore_la_SOURCES = \
  src/store/table.cpp src/store/table.hpp \
  src/store/table_writer.cpp src/store/table_writer.hpp

libcore_la_SOURCES = \
  src/core/attendance.cpp src/core/attendance.hpp \
  src/core/blame.cpp src/core/blame.hpp \
  src/core/board.cpp src/core/board.hpp \
  src/core/bulletin.cpp src/core/bulletin.hpp \
  src/core/cascade.cpp src/core/cascade.hpp \
  src/core/collectives.cpp src/core/collectives.hpp \
  src/core/hub.cpp src/core/hub.hpp \
  src/core/judge.cpp src/core/judge.hpp \
  src/core/launcher.hpp \
  src/core/layout.cpp src/core/layout.hpp \
  src/core/ledger.cpp src/core/ledger.hpp \
  src/core/node.cpp src/core/node.hpp \
  src/core/outside.hpp \
  src/core/picture.cpp src/core/picture.hpp \
  src/core/registry.cpp src/core/registry.hpp \
  src/core/reporter.cpp src/core/reporter.hpp \
  src/core/roll_call.cpp src/core/roll_call.hpp \
  src/core/split.cpp src/core/split.hpp \
  src/core/stats.cpp src/core/stats.hpp \
  src/core/store.cpp src/core/store.hpp \
  src/core/survey.cpp src/core/survey.hpp \
  src/core/torch_keeper.cpp src/core/torch_keeper.hpp \
  src/core/torch_keys.cpp src/core/torch_keys.hpp \
  src/core/torch_mirror.cpp src/core/torch_mirror.hpp \
  src/core/vigils.cpp src/core/vigils.hpp \
  src/core/warnings.cpp src/core/warnings.hpp

# The only code that needs libsodium.
libio_la_SOURCES = \
  src/wire/seal.cpp src/wire/seal.hpp \
  src/io/desk.cpp src/io/desk.hpp \
  src/io/gate.cpp src/io/gate.hpp \
  src/io/link.cpp src/io/link.hpp \
  src/io/listener.cpp src/io/listener.hpp \
  src/io/loop.cpp src/io/loop.hpp \
  src/io/stream.cpp src/io/stream.hpp
libio_la_LIBADD = $(SODIUM_LIBS)

libdialect_la_SOURCES = \
  src/dialect/caller.hpp \
  src/dialect/dialect.hpp \
  src/dialect/native/native.cpp src/dialect/native/native.hpp \
  src/dialect/pmi/command.cpp src/dialect/pmi/command.hpp \
  src/dialect/pmi/pmi1.cpp src/dialect/pmi/pmi1.hpp \
  src/dialect/pmi/pmi2.cpp src/dialect/pmi/pmi2.hpp \
  src/dialect/pmi/process_mapping.cpp src/dialect/pmi/process_mapping.hpp \
  src/dialect/pmi/service.cpp src/dialect/pmi/service.hpp \
  src/dialect/pmix/bridge.cpp src/dialect/pmix/bridge.hpp \
  src/dialect/torch/request.cpp src/dialect/torch/request.hpp \
  src/dialect/torch/service.cpp src/dialect/torch/service.hpp \
  src/dialect/torch/tcp_store.cpp src/dialect/torch/tcp_store.hpp \
  src/dialect/vw/span.cpp src/dialect/vw/span.hpp \
  src/dialect/vw/tree.cpp src/dialect/vw/tree.hpp

liblaunch_la_SOURCES = \
  src/launch/agent_process.cpp src/launch/agent_process.hpp \
  src/launch/command.cpp src/launch/command.hpp \
  src/launch/daemon.cpp src/launch/daemon.hpp \
  src/launch/gpus.cpp src/launch/gpus.hpp \
  src/launch/hub_process.cpp src/launch/hub_process.hpp \
  src/launch/presets.cpp src/launch/presets.hpp \
  src/launch/shell_words.cpp src/launch/shell_words.hpp \
  src/launch/spawn.cpp src/launch/spawn.hpp \
  src/launch/task.cpp src/launch/task.hpp \
  src/launch/traits.cpp src/launch/traits.hpp

FOUNDATION = libstore.la libwire.la libbase.la

BUILT_SOURCES = installation.hpp
installation.hpp: Makefile
	$(AM_V_GEN)printf '%s\n' '#pragma once' 'inline constexpr const char *kLibexecDir = "$(pkglibexecdir)";' \
	  'inline constexpr bool kWithPmix = $(HAVE_PMIX);' >$@

# ---- Programs ----

pkglibexec_PROGRAMS = muster-agent muster-hub
bin_PROGRAMS = muster

muster_hub_SOURCES = \
  src/hub/main.cpp \
  src/hub/server.cpp src/hub/server.hpp
muster_hub_LDADD = libio.la libcore.la liblaunch.la $(FOUNDATION)
muster_hub_LDFLAGS = $(AM_LDFLAGS) $(STATIC_PROGRAM)

if WITH_PMIX
pkglibexec_PROGRAMS += muster-pmix
endif

# It exports some of libc's calls, for libpmix to make: see src/pmix/handoff.hpp and tap.hpp.
muster_pmix_SOURCES = \
  src/pmix/delta.cpp src/pmix/delta.hpp \
  src/pmix/depot.cpp src/pmix/depot.hpp \
  src/pmix/exchange.cpp \
  src/pmix/fence_data.cpp src/pmix/fence_data.hpp \
  src/pmix/handoff.cpp src/pmix/handoff.hpp \
  src/pmix/job.cpp src/pmix/job.hpp \
  src/pmix/line.cpp src/pmix/line.hpp \
  src/pmix/lookout.cpp src/pmix/lookout.hpp \
  src/pmix/main.cpp \
  src/pmix/names.cpp \
  src/pmix/request.cpp src/pmix/request.hpp \
  src/pmix/tap.cpp src/pmix/tap.hpp \
  src/pmix/tasks.cpp src/pmix/tasks.hpp \
  src/pmix/upcalls.hpp \
  src/pmix/values.cpp src/pmix/values.hpp
muster_pmix_LDADD = libdialect.la libcore.la liblaunch.la $(FOUNDATION) $(PMIX_LIBS)
muster_pmix_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME) \
  -Wl,--export-dynamic-symbol=accept,--export-dynamic-symbol=read \
  -Wl,--export-dynamic-symbol=recv,--export-dynamic-symbol=send,--export-dynamic-symbol=writev

muster_SOURCES = \
  src/cli/check.cpp \
  src/cli/commands.hpp \
  src/cli/exec.cpp src/cli/exec.hpp \
  src/cli/keys.cpp \
  src/cli/main.cpp \
  src/cli/run.cpp \
  src/cli/status.cpp \
  src/cli/status_search.cpp src/cli/status_search.hpp \
  src/cli/status_view.cpp src/cli/status_view.hpp \
  src/cli/world.hpp
muster_LDADD = libclient.la liblaunch.la $(FOUNDATION)
muster_LDFLAGS = $(AM_LDFLAGS) $(STATIC_RUNTIME)

# ---- The Slurm plugins. Their host supplies Slurm's symbols. ----

if WITH_SLURM
slurmplugin_LTLIBRARIES = spank_muster.la mpi_muster.la
endif

# Its exit handler outlives Slurm's dlclose().
spank_muster_la_SOURCES = \
  plugin/node_side.cpp plugin/node_side.hpp \
  plugin/rendezvous.cpp plugin/rendezvous.hpp \
  plugin/slurm_api.hpp \
  plugin/spank.cpp \
  plugin/srun_options.cpp plugin/srun_options.hpp \
  plugin/srun_side.cpp plugin/srun_side.hpp \
  plugin/terminator.cpp plugin/terminator.hpp
spank_muster_la_LIBADD = liblaunch.la libwire.la libbase.la
spank_muster_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -Wl,-z,nodelete,-z,now \
  -Wl,--version-script=$(srcdir)/plugin/spank.map
# As C, because libtool would otherwise add the shared C++ runtime whatever it is told.
spank_muster_la_LINK = $(AM_V_CCLD)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CC) \
  $(AM_CXXFLAGS) $(CXXFLAGS) $(spank_muster_la_LDFLAGS) $(PLUGIN_RUNTIME) $(LDFLAGS) -o $@
EXTRA_spank_muster_la_DEPENDENCIES = plugin/spank.map

mpi_muster_la_SOURCES = plugin/mpi.c
mpi_muster_la_CPPFLAGS = $(AM_CPPFLAGS) -D_GNU_SOURCE=1
mpi_muster_la_LDFLAGS = -module -avoid-version

install-data-hook:
	rm -f "$(DESTDIR)$(slurmplugindir)"/spank_muster.la "$(DESTDIR)$(slurmplugindir)"/mpi_muster.la

uninstall-local:
	rm -f "$(DESTDIR)$(slurmplugindir)"/spank_muster.so "$(DESTDIR)$(slurmplugindir)"/mpi_muster.so

include tests/unit/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/scale/Makefile.inc
include src/agent/Makefile.inc
include src/api/Makefile.inc
include src/cuda/Makefile.inc
include src/nccl/Makefile.inc
include src/compat/Makefile.inc
include src/python/Makefile.inc
include packaging/Makefile.inc
include doc/man/Makefile.inc

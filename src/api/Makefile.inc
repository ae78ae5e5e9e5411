# ---- libmuster ----

libclient_la_SOURCES = \
  src/client/backend.cpp src/client/backend.hpp \
  src/client/fork.cpp src/client/fork.hpp \
  src/client/group.cpp src/client/group.hpp \
  src/client/patience.cpp src/client/patience.hpp \
  src/client/pool.cpp src/client/pool.hpp \
  src/client/shared_table.cpp src/client/shared_table.hpp \
  src/client/solo.cpp src/client/solo.hpp \
  src/client/vigil.cpp src/client/vigil.hpp \
  src/collective/accord.cpp src/collective/accord.hpp \
  src/collective/channels.cpp src/collective/channels.hpp \
  src/collective/collectives.cpp src/collective/collectives.hpp \
  src/collective/conduit.cpp src/collective/conduit.hpp \
  src/collective/link.hpp \
  src/collective/mailbox.cpp src/collective/mailbox.hpp \
  src/collective/memory_link.cpp \
  src/collective/mesh.cpp src/collective/mesh.hpp \
  src/collective/plan.cpp src/collective/plan.hpp \
  src/collective/reduction.cpp src/collective/reduction.hpp \
  src/collective/staging.cpp src/collective/staging.hpp \
  src/collective/switchboard.cpp src/collective/switchboard.hpp \
  src/collective/tcp_link.cpp \
  src/collective/waiter.cpp src/collective/waiter.hpp \
  src/wire/peer.hpp
libclient_la_LIBADD = libkernels.la

noinst_LTLIBRARIES += libkernels.la
libkernels_la_SOURCES = \
  src/collective/average.cpp src/collective/average.hpp \
  src/collective/float_mode.hpp \
  src/collective/kernels.cpp src/collective/kernels.hpp
libkernels_la_CXXFLAGS = $(AM_CXXFLAGS) -fopenmp-simd

lib_LTLIBRARIES = libmuster.la
pkginclude_HEADERS = include/muster/muster.h include/muster/muster.hpp include/muster/nccl.h
pkgconfig_DATA = muster.pc

libmuster_la_SOURCES = \
  src/api/boundary.hpp \
  src/api/channels.cpp \
  src/api/collectives.cpp \
  src/api/muster.cpp
libmuster_la_LIBADD = libclient.la $(FOUNDATION)
libmuster_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 \
  -Wl,--version-script=$(srcdir)/src/api/libmuster.map
EXTRA_libmuster_la_DEPENDENCIES = src/api/libmuster.map

muster_SOURCES += src/cli/bench.cpp

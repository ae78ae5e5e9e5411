# ---- libmuster ----

libclient_la_SOURCES = \
  src/client/backend.cpp src/client/backend.hpp \
  src/client/group.cpp src/client/group.hpp \
  src/client/pool.cpp src/client/pool.hpp \
  src/client/shared_table.cpp src/client/shared_table.hpp \
  src/client/solo.cpp src/client/solo.hpp \
  src/client/vigil.cpp src/client/vigil.hpp \
  src/collective/peer.cpp src/collective/peer.hpp \
  src/collective/reduction.cpp src/collective/reduction.hpp \
  src/collective/tree_allreduce.cpp src/collective/tree_allreduce.hpp

lib_LTLIBRARIES = libmuster.la
pkginclude_HEADERS = include/muster/muster.h include/muster/muster.hpp include/muster/nccl.h
pkgconfig_DATA = muster.pc

libmuster_la_SOURCES = src/api/boundary.hpp src/api/muster.cpp
libmuster_la_LIBADD = libclient.la $(FOUNDATION)
libmuster_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 \
  -Wl,--version-script=$(srcdir)/src/api/libmuster.map
EXTRA_libmuster_la_DEPENDENCIES = src/api/libmuster.map

muster_SOURCES += src/cli/bench.cpp

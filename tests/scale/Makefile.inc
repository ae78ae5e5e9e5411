# ---- The scale simulator: `make scale`. ----

EXTRA_PROGRAMS += scale
scale_SOURCES = \
  tests/scale/cluster.cpp tests/scale/cluster.hpp \
  tests/scale/heap.cpp tests/scale/heap.hpp \
  tests/scale/main.cpp
scale_LDADD = libcore.la $(FOUNDATION)
CLEANFILES += scale

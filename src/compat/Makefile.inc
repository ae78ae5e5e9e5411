# ---- Drop-ins for Slurm's PMI libraries, in a folder that the loader searches only if told to. ----

compatdir = $(pkglibdir)/compat
compat_LTLIBRARIES = libpmi.la libpmi2.la
noinst_LTLIBRARIES += libcompat.la
EXTRA_DIST += src/compat/compat.map

# command.cpp is named again because the rest of libdialect.la needs the agent's libraries.
libcompat_la_SOURCES = \
  src/compat/agent_services.cpp \
  src/compat/boundary.hpp \
  src/compat/current.hpp \
  src/compat/services.hpp \
  src/compat/solo_services.cpp \
  src/compat/world.cpp src/compat/world.hpp \
  src/dialect/pmi/command.cpp

COMPAT_LIBS = libcompat.la libclient.la $(FOUNDATION)
COMPAT_LINKING = $(AM_LDFLAGS) -version-info 0:0:0 \
  -Wl,--version-script=$(srcdir)/src/compat/compat.map

libpmi_la_SOURCES = \
  src/compat/pmi.cpp \
  src/compat/pmi_options.cpp \
  src/compat/spaces.cpp src/compat/spaces.hpp
libpmi_la_LIBADD = $(COMPAT_LIBS)
libpmi_la_LDFLAGS = $(COMPAT_LINKING)
EXTRA_libpmi_la_DEPENDENCIES = src/compat/compat.map

libpmi2_la_SOURCES = \
  src/compat/local_attributes.cpp src/compat/local_attributes.hpp \
  src/compat/pmi2.cpp
libpmi2_la_LIBADD = $(COMPAT_LIBS)
libpmi2_la_LDFLAGS = $(COMPAT_LINKING)
EXTRA_libpmi2_la_DEPENDENCIES = src/compat/compat.map

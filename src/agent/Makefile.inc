# ---- The agent ----

muster_agent_SOURCES = \
  src/agent/agent.cpp src/agent/agent.hpp \
  src/agent/beacon.cpp src/agent/beacon.hpp \
  src/agent/door.cpp src/agent/door.hpp \
  src/agent/frameworks.cpp src/agent/frameworks.hpp \
  src/agent/gpu_assignment.hpp \
  src/agent/main.cpp \
  src/agent/mesh.cpp src/agent/mesh.hpp \
  src/agent/networks.cpp src/agent/networks.hpp \
  src/agent/pmix_door.cpp src/agent/pmix_door.hpp \
  src/agent/preparation.cpp src/agent/preparation.hpp \
  src/agent/processes.cpp src/agent/processes.hpp \
  src/agent/scout.cpp src/agent/scout.hpp \
  src/agent/session.cpp src/agent/session.hpp \
  src/agent/socket_owner.cpp src/agent/socket_owner.hpp \
  src/agent/tasks.cpp src/agent/tasks.hpp \
  src/agent/torch_doors.cpp src/agent/torch_doors.hpp \
  src/agent/variables.cpp src/agent/variables.hpp
muster_agent_LDADD = libdialect.la libio.la libcore.la liblaunch.la $(FOUNDATION)
muster_agent_LDFLAGS = $(AM_LDFLAGS) $(STATIC_PROGRAM)

unit_tests_SOURCES += \
  src/agent/beacon.cpp \
  tests/unit/survey_test.cpp \
  tests/unit/torch_test.cpp \
  tests/unit/vw_test.cpp

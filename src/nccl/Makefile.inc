# ---- NCCL ids and communicators ----

libclient_la_SOURCES += \
  src/nccl/communicator.cpp src/nccl/communicator.hpp \
  src/nccl/device.cpp src/nccl/device.hpp \
  src/nccl/library.cpp src/nccl/library.hpp \
  src/nccl/startup.cpp src/nccl/startup.hpp
libmuster_la_SOURCES += src/api/nccl.cpp

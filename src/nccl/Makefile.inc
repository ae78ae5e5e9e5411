# ---- NCCL ids and communicators ----

libclient_la_SOURCES += src/nccl/library.cpp src/nccl/library.hpp
libmuster_la_SOURCES += src/api/nccl.cpp

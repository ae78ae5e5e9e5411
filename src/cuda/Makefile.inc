# ---- The CUDA driver, and device memory ----

libclient_la_SOURCES += \
  src/cuda/driver.cpp src/cuda/driver.hpp \
  src/cuda/memory.cpp src/cuda/memory.hpp

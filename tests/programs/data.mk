# The data plane's benchmarks, and its stand-in for the CUDA driver.

vpath %.cpp $(top)/tests/bench

data-bench: allreduce.muster allreduce.openmpi allreduce.gloo stream
.PHONY: data-bench

allreduce.muster: allreduce.cpp $(HEADERS)
	$(CXX) -std=c++20 $(FLAGS) -DWITH_MUSTER $< -o $@ $(MUSTER)
allreduce.openmpi: allreduce.cpp
	mpicxx.openmpi $(FLAGS) -DWITH_MPI -DOMPI_SKIP_MPICXX $< -o $@
# Gloo's arithmetic is in its headers, so it gets the best flags.
allreduce.gloo: allreduce.cpp
	$(CXX) $(FLAGS) -O3 -march=native -DWITH_GLOO $< -o $@ -lgloo

native: stand-in-cuda/libcuda.so.1

stand-in-cuda/libcuda.so.1: stand_in_cuda.c $(HEADERS)
	mkdir -p $(@D)
	$(CC) $(FLAGS) -shared -fPIC -Wl,-soname,libcuda.so.1 $< -o $@

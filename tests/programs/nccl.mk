# nccl_comm and nccl_comm.old, each linked with the stand-ins for NCCL and the CUDA driver; and, in
# the target `clients`, the CUDA example, with the real nvcc and NCCL.

native: nccl_comm nccl_comm.old
clients: nccl_sum

nccl_comm nccl_comm.old: nccl_comm.c nccl_stand_in.c stand-in-cuda/libcuda.so.1 $(HEADERS)
	$(CC) $(FLAGS) $(if $(findstring .old,$@),-DBEFORE_SCALABLE) $(filter-out %.h %.hpp,$^) -o $@ \
	  -Wl,-rpath,$(CURDIR)/stand-in-cuda $(MUSTER)

CUDA = $(top)/build/cuda/nvidia/cu13
NCCL = $(top)/build/nccl/nvidia/nccl

$(CUDA)/bin/nvcc:
	$(top)/dev cuda
cuda_abi.o: $(top)/tests/programs/cuda_abi.cu $(top)/src/lib/cuda/driver.hpp | $(CUDA)/bin/nvcc
	$(CUDA)/bin/nvcc -x c++ -std=c++20 -I$(top)/src -c $< -o $@
nccl_sum: $(top)/doc/examples/nccl_sum.cu $(HEADERS) | $(CUDA)/bin/nvcc
	$(CUDA)/bin/nvcc -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror $< -o $@ \
	  -I$(NCCL)/include -I$(PREFIX)/include -L$(CUDA)/lib -L$(NCCL)/lib -L$(PREFIX)/lib \
	  -lmuster -l:libnccl.so.2 -Xlinker -rpath=$(PREFIX)/lib:$(NCCL)/lib

# nccl_comm and nccl_comm.old, each linked with a stand-in for NCCL that is also its CUDA driver;
# and, in the target `clients`, the CUDA example, with the real nvcc and NCCL.

native: nccl_comm nccl_comm.old
clients: nccl_sum

nccl_stand_in.new/libcuda.so.1 nccl_stand_in.old/libcuda.so.1: nccl_stand_in.c $(HEADERS)
	mkdir -p $(@D)
	$(CC) $(FLAGS) $(if $(findstring .old,$@),-DBEFORE_SCALABLE) -shared -fPIC \
	  -Wl,-soname,$(@F) $< -o $@

link_with_stand_in = $(CC) $(FLAGS) $< -o $@ $(word 2,$^) \
  -Wl,-rpath,$(CURDIR)/$(dir $(word 2,$^)) $(MUSTER)
nccl_comm: nccl_comm.c nccl_stand_in.new/libcuda.so.1 $(HEADERS)
	$(link_with_stand_in)
nccl_comm.old: nccl_comm.c nccl_stand_in.old/libcuda.so.1 $(HEADERS)
	$(link_with_stand_in)

CUDA = $(top)/build/cuda/nvidia/cu13
NCCL = $(top)/build/nccl/nvidia/nccl

$(CUDA)/bin/nvcc:
	$(top)/dev cuda
nccl_sum: $(top)/doc/examples/nccl_sum.cu $(HEADERS) | $(CUDA)/bin/nvcc
	$(CUDA)/bin/nvcc -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror $< -o $@ \
	  -I$(NCCL)/include -I$(PREFIX)/include -L$(CUDA)/lib -L$(NCCL)/lib -L$(PREFIX)/lib \
	  -lmuster -l:libnccl.so.2 -Xlinker -rpath=$(PREFIX)/lib:$(NCCL)/lib

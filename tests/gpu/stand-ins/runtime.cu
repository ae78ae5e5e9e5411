// A STAND-IN for the CUDA runtime, on top of stand_in_cuda.c. It has only what nccl_cases calls.
#include <cuda.h>
#include <cuda_runtime.h>

namespace {

// The two sets of errors have the same numbers.
cudaError_t as_error(CUresult result) { return static_cast<cudaError_t>(result); }

CUdeviceptr as_address(const void *pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// The runtime uses the thread's context or, if it has none, GPU 0's.
void need_context() {
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  if (context == nullptr) cudaSetDevice(0);
}

}  // namespace

const char *cudaGetErrorString(cudaError_t error) {
  const char *text = nullptr;
  cuGetErrorString(static_cast<CUresult>(error), &text);
  return text;
}

cudaError_t cudaSetDevice(int device) {
  CUcontext context = nullptr;
  if (const CUresult result = cuInit(0)) return as_error(result);
  if (const CUresult result = cuDevicePrimaryCtxRetain(&context, device)) return as_error(result);
  return as_error(cuCtxSetCurrent(context));
}

cudaError_t cudaMalloc(void **pointer, size_t size) {
  need_context();
  return as_error(cuMemAlloc(reinterpret_cast<CUdeviceptr *>(pointer), size));
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned /*flags*/) {
  need_context();
  return as_error(cuMemHostAlloc(pointer, size, CU_MEMHOSTALLOC_PORTABLE));
}

cudaError_t cudaFree(void *pointer) { return as_error(cuMemFree(as_address(pointer))); }

cudaError_t cudaFreeHost(void *pointer) { return as_error(cuMemFreeHost(pointer)); }

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
  if (kind == cudaMemcpyHostToDevice) return as_error(cuMemcpyHtoD(as_address(to), from, size));
  if (kind == cudaMemcpyDeviceToHost) return as_error(cuMemcpyDtoH(to, as_address(from), size));
  return cudaErrorInvalidValue;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return as_error(cuStreamCreate(stream, flags));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return as_error(cuStreamSynchronize(stream));
}

cudaError_t cudaDeviceSynchronize() { return as_error(cuCtxSynchronize()); }

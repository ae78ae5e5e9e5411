#include "unwind/summary.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace muster::unwind {
namespace {

bool starts_with_any(View text, View prefixes) {
  const std::vector<View> all = split(prefixes, " ");
  return std::any_of(all.begin(), all.end(), [&](View prefix) { return text.starts_with(prefix); });
}

// Empty for a frame of any other code.
std::string library_of(const Frame &frame, bool uses_gpu) {
  const View file = file_name(frame.module);
  if (frame.function.starts_with("MPI_")) return frame.function;
  if (starts_with_any(file, "libmpi libmpich liboshmem")) return "MPI";
  if (file.starts_with("libnccl") || starts_with_any(frame.function, "nccl c10d::ProcessGroupNCCL"))
    return "NCCL";
  if (starts_with_any(frame.function, "c10d:: gloo::")) return uses_gpu ? "NCCL or Gloo" : "Gloo";
  if (mentions(frame.module, "/jaxlib/")) return uses_gpu ? "JAX or CUDA" : "JAX";
  const bool awaits_gpu =
      file.starts_with("libcuda.") || frame.function == "torch::autograd::ReadyQueue::pop";
  return uses_gpu && awaits_gpu ? "NCCL or CUDA" : "";
}

bool is_runtime(const Frame &frame) {
  return starts_with_any(file_name(frame.module),
                         "libc. libc- libpthread libstdc++ ld- [vdso libmuster libpmi");
}

bool is_python_library(const Frame &frame) {
  return mentions(frame.source, "-packages/") || mentions(frame.source, "/lib/python") ||
         mentions(frame.source, "/lib64/python") || frame.source.starts_with("<frozen ");
}

bool is_public(const Frame &frame) {
  return !starts_with_any(frame.function, "_ < wrapper wrapped inner decorate") ||
         frame.function == "__next__";
}

std::string chain(const std::vector<std::string> &names) {
  return printable(join(names, " < "), 1000);
}

}  // namespace

// A Fortran binding may be outside the frame that has the call's name.
Call find_call(const Frames &native, bool uses_gpu) {
  Call call;
  for (size_t at = 0; at < native.size(); ++at) {
    std::string name = library_of(native[at], uses_gpu);
    if (name.empty()) continue;
    if (name != "MPI" || !call.name.starts_with("MPI_")) call.name = std::move(name);
    call.caller = at + 1;
  }
  return call;
}

Frames below_python(const Frames &native) {
  return {native.begin(), std::find_if(native.begin(), native.end(), [](const Frame &frame) {
            return starts_with_any(frame.function, "_PyEval_EvalFrame PyEval_EvalFrame");
          })};
}

std::string describe(const Frame &frame) {
  const std::string place = frame.source.empty()
                                ? std::string(file_name(frame.module))
                                : str_format("{}:{}", file_name(frame.source), frame.line);
  return printable(str_format("{} ({})", frame.function.empty() ? "?" : frame.function, place),
                   400);
}

std::string summarize_native(const Frames &frames, const Call &call) {
  std::vector<std::string> names;
  size_t at = call.caller;
  std::string innermost = call.name;
  for (; call.name.empty() && at < frames.size() && is_runtime(frames[at]); ++at) {
    if (!frames[at].function.empty() && !frames[at].function.starts_with("__libc_start"))
      innermost = frames[at].function;
  }
  if (!innermost.empty()) names.push_back(innermost);
  for (; at < frames.size(); ++at) {
    const Frame &frame = frames[at];
    if (is_runtime(frame) || frame.function == "_start") continue;
    std::string name =
        frame.source.empty() && !frame.function.empty() ? frame.function : describe(frame);
    if (names.empty() || names.back() != name) names.push_back(std::move(name));
    if (frame.function == "main") break;
  }
  return chain(names);
}

// Of a run of library frames, the innermost and the outermost public function are kept.
std::string summarize_python(const Frames &frames) {
  std::vector<std::string> names;
  for (auto frame = frames.begin(); frame != frames.end();) {
    const auto end = std::find_if_not(frame, frames.end(), is_python_library);
    if (end == frame) {
      names.push_back(describe(*frame++));
      continue;
    }
    Frames run;
    std::copy_if(frame, end, std::back_inserter(run), is_public);
    if (run.empty()) run.push_back(*(end - 1));
    names.push_back(run.front().function);
    if (run.back().function != run.front().function) names.push_back(run.back().function);
    frame = end;
  }
  return chain(names);
}

}  // namespace muster::unwind

#include "unwind/native.hpp"

#include <cxxabi.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "util/bytes.hpp"
#include "util/error.hpp"
#include "util/proc.hpp"

namespace muster::unwind {
namespace {

constexpr size_t kMostFrames = 256;

// A container's files are found through its process. `*user` is the process's pid.
int open_module(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr start, char **path,
                Elf **elf) {
  if (name[0] != '/') return dwfl_linux_proc_find_elf(module, user, name, start, path, elf);
  return ::open(str_format("/proc/{}/root{}", *static_cast<pid_t *>(*user), name).c_str(),
                O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

// Separate debug files take long to load, and may even be downloaded.
int no_debug_file(Dwfl_Module *, void **, const char *, Dwarf_Addr, const char *, const char *,
                  GElf_Word, char **) {
  return -1;
}

constexpr Dwfl_Callbacks kFileCallbacks{open_module, no_debug_file, nullptr, nullptr};

// "ns::f" for the symbol of "ns::f(int) const", and "MPI_Recv" for its alias "PMPI_Recv".
std::string function_name(View symbol) {
  std::string name(symbol.substr(0, symbol.find('@')));
  if (name.starts_with("PMPI_")) return name.substr(1);
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void *)> full(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!full) return name;
  name = full.get();
  int depth = 0;
  for (size_t at = name.rfind(')') + 1; at-- > 0;) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

// 0 if it is not known.
uint64_t register_of(Dwfl_Frame *frame, int number) {
  Dwarf_Word value = 0;
  return dwfl_frame_reg(frame, number, &value) == 0 ? value : 0;
}

bool reaches_the_start(const Frames &frames) {
  return std::any_of(frames.begin(), frames.end(), [](const Frame &frame) {
    return frame.function == "_start" || frame.function.starts_with("__libc_start_main");
  });
}

}  // namespace

NativeProcess::NativeProcess(pid_t pid) : pid_(pid), dwfl_(dwfl_begin(&kFileCallbacks), dwfl_end) {
  static constexpr Dwfl_Thread_Callbacks kThreadCallbacks{
      .next_thread = [](Dwfl *, void *, void **) { return 0; },
      .get_thread = [](Dwfl *, pid_t, void *self,
                       void **thread) { return (*thread = self) != nullptr; },
      .memory_read =
          [](Dwfl *, Dwarf_Addr address, Dwarf_Word *word, void *argument) {
            const auto &self = *static_cast<NativeProcess *>(argument);
            const uint64_t offset = address - self.capture_.stack_pointer;
            const Bytes bytes = offset < self.capture_.stack.size()
                                    ? self.capture_.stack.substr(offset, sizeof *word)
                                    : read_memory(self.pid_, address, sizeof *word);
            return bytes.copy(reinterpret_cast<char *>(word), sizeof *word) == sizeof *word;
          },
      .set_initial_registers =
          [](Dwfl_Thread *thread, void *self) {
            const Capture &capture = static_cast<NativeProcess *>(self)->capture_;
            for (const auto &[number, value] : capture.registers)
              dwfl_thread_state_registers(thread, number, 1, &value);
            dwfl_thread_state_register_pc(thread, capture.program_counter);
            return true;
          },
      .detach = nullptr,
      .thread_detach = nullptr};
  dwfl_linux_proc_report(dwfl_.get(), pid);
  dwfl_report_end(dwfl_.get(), nullptr, nullptr);
  const auto add_module = [](Dwfl_Module *module, void **user, const char *name, Dwarf_Addr,
                             void *argument) {
    auto &self = *static_cast<NativeProcess *>(argument);
    *user = &self.pid_;
    self.modules_.emplace_back(name, module);
    return int{DWARF_CB_OK};
  };
  dwfl_getmodules(dwfl_.get(), add_module, this, 0);
  dwfl_attach_state(dwfl_.get(), nullptr, pid, &kThreadCallbacks, this);
}

// With only two registers, unwinding ends at a frame that needs a third.
Frames NativeProcess::stack_of(pid_t thread) {
  if (std::optional<Capture> asleep = capture_asleep(thread)) {
    const bool may_stop = asleep->may_stop && thread == pid_;
    Frames frames = unwind(thread, std::move(*asleep));
    if (!may_stop || reaches_the_start(frames)) return frames;
  }
  return unwind(thread, capture_stopped(thread));
}

Frames NativeProcess::unwind(pid_t thread, Capture capture) {
  capture_ = std::move(capture);
  const auto add_frame = [](Dwfl_Frame *frame, void *argument) -> int {
    auto &self = *static_cast<NativeProcess *>(argument);
    Dwarf_Addr address = 0;
    bool is_current = false;
    if (!dwfl_frame_pc(frame, &address, &is_current)) return DWARF_CB_ABORT;
    Frame &added = self.frames_.emplace_back(self.describe(address, !is_current));
    added.stack_pointer = register_of(frame, kStackPointer);
    for (const int number : kPreservedRegisters)
      added.registers += bytes_of(register_of(frame, number));
    return self.frames_.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(dwfl_.get(), thread, add_frame, this);
  return std::exchange(frames_, {});
}

// elfutils searches a file's symbols one by one, and a node's ranks mostly have the same frames.
Frame NativeProcess::describe(uint64_t address, bool is_return_address) {
  static std::map<std::pair<std::string, uint64_t>, Frame> known;
  const uint64_t inside = address - (is_return_address ? 1 : 0);
  Dwfl_Module *module = dwfl_addrmodule(dwfl_.get(), inside);
  if (module == nullptr) return {.module = "?", .address = address};
  Dwarf_Addr start = 0;
  const char *path =
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  const auto [entry, is_new] = known.try_emplace({path, inside - start}, Frame{.module = path});
  Frame &frame = entry->second;
  if (is_new) {
    if (const char *symbol = dwfl_module_addrname(module, inside))
      frame.function = function_name(symbol);
    if (Dwfl_Line *line = dwfl_module_getsrc(module, inside)) {
      if (const char *source = dwfl_lineinfo(line, nullptr, &frame.line, nullptr, nullptr, nullptr))
        frame.source = source;
    }
  }
  frame.address = address;
  return frame;
}

Dwfl_Module *NativeProcess::module_named(View name) const {
  for (const auto &[path, module] : modules_) {
    if (file_name(path).starts_with(name)) return module;
  }
  return nullptr;
}

bool NativeProcess::has_loaded(View file) const { return module_named(file) != nullptr; }

std::optional<NativeProcess::Symbol> NativeProcess::symbol(View file, View name) const {
  Dwfl_Module *module = module_named(file);
  for (int index = module == nullptr ? 0 : dwfl_module_getsymtab(module); index-- > 0;) {
    GElf_Sym entry;
    const char *found = dwfl_module_getsym(module, index, &entry, nullptr);
    if (found != nullptr && name == found) return Symbol{entry.st_value, entry.st_size};
  }
  return std::nullopt;
}

}  // namespace muster::unwind

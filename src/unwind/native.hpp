// Unwinds a process's threads, and names their frames, with elfutils.
#pragma once

#include <elfutils/libdwfl.h>

#include "unwind/capture.hpp"
#include "unwind/frame.hpp"

namespace muster::unwind {

class NativeProcess : NonCopyable {
 public:
  explicit NativeProcess(pid_t pid);

  // Throws if the kernel refuses.
  Frames stack_of(pid_t thread);

  struct Symbol {
    uint64_t address;
    uint64_t size;
  };

  // Whether it has loaded a file whose name starts so; and a symbol of that file.
  bool has_loaded(View file) const;
  std::optional<Symbol> symbol(View file, View name) const;

 private:
  Dwfl_Module *module_named(View name) const;
  Frames unwind(pid_t thread, Capture capture);
  Frame describe(uint64_t address, bool is_return_address);

  pid_t pid_;
  std::unique_ptr<Dwfl, void (*)(Dwfl *)> dwfl_;
  std::vector<std::pair<std::string, Dwfl_Module *>> modules_;
  // Of the thread that is being unwound.
  Capture capture_;
  Frames frames_;
};

}  // namespace muster::unwind

// Python prints an unhandled exception, and then keeps it as sys.last_traceback. The object
// `_PyRuntime` has both the name of that key and a pointer to sys's dictionary, at offsets that
// differ with every release. So this tries all the dictionaries that it points to.
#include "unwind/python_exception.hpp"

#include <set>

#include "util/limits.hpp"

namespace muster::unwind {
namespace {

// In words: where an object points to its type, and a dictionary to its entries.
constexpr size_t kType = 1;
constexpr size_t kEntries = 4;
// In bytes: the most that a string has before its text, and that the entries of sys's need.
constexpr size_t kStringHeader = 48;
constexpr size_t kEntriesSize = 16 * limits::kKiB;

std::vector<uint64_t> words_of(View bytes) {
  std::vector<uint64_t> words(bytes.size() / sizeof(uint64_t));
  bytes.copy(reinterpret_cast<char *>(words.data()), words.size() * sizeof(uint64_t));
  return words;
}

// 0 if it is not mapped.
uint64_t word_at(pid_t process, uint64_t object, size_t index) {
  const auto words =
      words_of(read_memory(process, object + index * sizeof(uint64_t), sizeof(uint64_t)));
  return words.empty() ? 0 : words[0];
}

}  // namespace

bool has_unhandled_exception(const NativeProcess &python, pid_t process) {
  const View file = python.has_loaded("libpython") ? "libpython" : "python";
  const auto runtime = python.symbol(file, "_PyRuntime");
  const auto dictionary_type = python.symbol(file, "PyDict_Type");
  const auto traceback_type = python.symbol(file, "PyTraceBack_Type");
  if (!runtime || !dictionary_type || !traceback_type) return false;

  const Bytes state = read_memory(process, runtime->address, runtime->size);
  const size_t name = state.find("last_traceback");
  if (name == Bytes::npos) return false;
  const auto is_the_key = [&](uint64_t word) {
    return runtime->address + name - word <= kStringHeader;
  };
  const std::vector<uint64_t> pointers = words_of(state);
  for (const uint64_t object : std::set(pointers.begin(), pointers.end())) {
    if (word_at(process, object, kType) != dictionary_type->address) continue;
    const auto entries =
        words_of(read_memory(process, word_at(process, object, kEntries), kEntriesSize));
    for (size_t at = 0; at + 1 < entries.size(); ++at) {
      if (is_the_key(entries[at]) &&
          word_at(process, entries[at + 1], kType) == traceback_type->address)
        return true;
    }
  }
  return false;
}

}  // namespace muster::unwind

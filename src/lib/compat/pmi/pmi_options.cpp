// libpmi.so.0: the calls that turn command-line arguments into pairs. They need no init.
#include <cstdlib>
#include <span>

#include "lib/compat/boundary.hpp"

using namespace muster;
using namespace muster::compat;

// The array and the strings are from malloc(), since some programs free them themselves.
struct PMI_keyval_t {
  char *key;
  char *val;
};

namespace {

struct Pair {
  std::optional<View> key;
  std::optional<View> value;
};

void free_pairs(PMI_keyval_t *pairs, size_t size) {
  for (const PMI_keyval_t &pair : std::span(pairs, size)) {
    std::free(pair.key);
    std::free(pair.val);
  }
  std::free(pairs);
}

// False if memory ran out.
bool duplicate_text(std::optional<View> text, char *&copy) {
  copy = text ? ::strndup(text->data(), text->size()) : nullptr;
  return !text || copy != nullptr;
}

// A malloc()ed copy of `pairs` for the caller, or null if there are none.
PMI_keyval_t *to_c_array(const std::vector<Pair> &pairs) {
  if (pairs.empty()) return nullptr;
  auto *array = static_cast<PMI_keyval_t *>(std::calloc(pairs.size(), sizeof(PMI_keyval_t)));
  require(array != nullptr, kNoMemory);
  PMI_keyval_t *next = array;
  for (const auto &[key, value] : pairs) {
    if (!duplicate_text(key, next->key) || !duplicate_text(value, next->val)) {
      free_pairs(array, pairs.size());
      throw PmiError{kNoMemory};
    }
    ++next;
  }
  return array;
}

// Returns nullopt unless the argument's first word is PMI_NAME=VALUE.
std::optional<Pair> option_in(View argument) {
  constexpr View kPrefix = "PMI_";
  const std::vector<View> words = split(argument, " \n");
  if (words.empty() || !words.front().starts_with(kPrefix)) return std::nullopt;
  const size_t equals = words.front().find('=');
  if (equals == View::npos || equals == kPrefix.size()) return std::nullopt;
  return Pair{words.front().substr(0, equals), words.front().substr(equals + 1)};
}

}  // namespace

extern "C" {

int PMI_Parse_option(int count, char **arguments, int *parsed, PMI_keyval_t **pairs, int *size) {
  return guarded<kFail>([&] {
    need(parsed, kBadParsedCount);
    need(pairs, kBadPairs);
    need(size, kBadSize);
    require(count >= 0, kBadArgumentCount);
    require(count == 0 || arguments != nullptr, kBadArguments);
    std::vector<Pair> options;
    for (const char *argument : std::span(arguments, static_cast<size_t>(count))) {
      const std::optional<Pair> option = option_in(&need(argument, kBadArguments));
      if (!option) break;
      options.push_back(*option);
    }
    *pairs = to_c_array(options);
    *parsed = *size = static_cast<int>(options.size());
  });
}

// Each "-key" takes the next word as its value, unless that is a key too. Only the first word, the
// program's name, may be a value with no key. The header declares a pointer to an array of words,
// which is the same address as that of the first word.
int PMI_Args_to_keyval(const int *count, char **arguments, PMI_keyval_t **pairs, int *size) {
  return guarded<kFail>([&] {
    need(pairs);
    need(size);
    require(need(count) > 0 && arguments != nullptr, kBadArgument);
    std::vector<Pair> found;
    for (const char *argument : std::span(arguments, static_cast<size_t>(*count))) {
      const View word = &need(argument);
      if (word.starts_with('-')) {
        found.push_back({word, std::nullopt});
      } else if (found.empty()) {
        found.push_back({std::nullopt, word});
      } else {
        require(!found.back().value, kBadArgument);
        found.back().value = word;
      }
    }
    *pairs = to_c_array(found);
    *size = static_cast<int>(found.size());
  });
}

int PMI_Free_keyvals(PMI_keyval_t *pairs, int size) {
  if (size < 0 || (pairs == nullptr && size > 0)) return kBadArgument;
  free_pairs(pairs, static_cast<size_t>(size));
  return kSuccess;
}

int PMI_Get_options(char *text, int *length) {
  constexpr View kOptions = "muster's PMI library has no command-line options\n";
  if (text == nullptr || length == nullptr) return kBadArgument;
  if (copy_out(kOptions, text, *length) == kSuccess) return kSuccess;
  *length = static_cast<int>(kOptions.size() + 1);
  return kNoMemory;
}

}  // extern "C"

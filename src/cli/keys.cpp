// The store and published keys, for shell scripts.
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/world.hpp"
#include "util/limits.hpp"
#include "util/settings.hpp"

namespace muster::cli {
namespace {

Bytes value_or_stdin(const std::optional<std::string> &value) {
  if (value) return *value;
  Bytes input = read_all(STDIN_FILENO, limits::kValue);
  if (input.size() > limits::kValue) {
    fail(MUSTER_ERR_LIMIT, "the value on stdin is over the limit of {} bytes (16 MiB)",
         limits::kValue);
  }
  return input;
}

void print(View value, bool raw) {
  write_all(STDOUT_FILENO, raw ? Bytes(value) : Bytes(value) + '\n');
}

int timeout_ms(const std::optional<std::string> &text) {
  if (!text) return MUSTER_FOREVER;
  const std::optional<Duration> timeout = parse_duration(*text);
  if (!timeout || timeout->count() > INT32_MAX) {
    fail(MUSTER_ERR_ARGUMENT,
         "--timeout cannot be {}; it takes a time such as 30s or 2m, up to 24d", quote(*text));
  }
  return static_cast<int>(timeout->count());
}

}  // namespace

int put(const std::string &key, const std::optional<std::string> &value) {
  return ask_world([&](client::Group &world) { world.put({{}, key}, value_or_stdin(value)); });
}

int fence() {
  return ask_world([](client::Group &world) { world.fence(); });
}

int get(const ReadOptions &options) {
  return ask_world([&](client::Group &world) {
    world.get({{}, options.key}, [&](View value) { print(value, options.raw); });
  });
}

int publish(const std::string &key, const std::optional<std::string> &value) {
  return ask_world([&](client::Group &world) { world.publish(key, value_or_stdin(value)); });
}

int fetch(const ReadOptions &options) {
  const int timeout = timeout_ms(options.timeout);
  return ask_world([&](client::Group &world) {
    print(world.fetch(options.key, timeout).answer(), options.raw);
  });
}

}  // namespace muster::cli

#include "lib/compat/world.hpp"

#include <cstdlib>

#include "util/log.hpp"

namespace muster::compat {

World::World()
    : group_(client::Backend::open()),
      contact_(wire::local::Contact::from_environment()),
      services_(contact_ ? agent_services(*contact_) : singleton_services()) {}

bool World::abort(int exit_code, View message) {
  const wire::local::Abort request{exit_code, message.substr(0, limits::kKey)};
  return contact_ && !catch_error([&] { group_.backend()->call(request); });
}

void abort_and_exit(World *world, int exit_code, const char *message) noexcept {
  const View text = message == nullptr ? "" : message;
  const bool reported = world != nullptr && world->abort(exit_code, text);
  if (!reported && !text.empty()) {
    log_if_fails("print the abort message", [&] {
      print_message(str_format("the program aborted: {}", printable(trim(text), limits::kKey)));
    });
  }
  std::exit(exit_code);
}

void fail_unsupported(View call) {
  print_message(str_format(
      "{} fails: muster's drop-in libraries do not spawn processes or connect jobs", call));
  throw Exception({MUSTER_ERR_UNSUPPORTED});
}

}  // namespace muster::compat

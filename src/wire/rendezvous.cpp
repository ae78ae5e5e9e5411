#include "wire/rendezvous.hpp"

#include "util/error.hpp"
#include "wire/local.hpp"

namespace muster::wire {
namespace {

constexpr View kRendezvousVersion = "1";

}  // namespace

std::string Rendezvous::text() const {
  // parse() drops empty fields, so empty settings are written as ",".
  return str_format("{}/{}/{}/{}", kRendezvousVersion, port, to_hex(secret),
                    settings.empty() ? "," : settings);
}

// No error message may quote `text`, which holds the secret.
Rendezvous Rendezvous::parse(View text) {
  const std::vector<View> pieces = split(text, "/");
  if (pieces.size() >= 4 && pieces[0] == kRendezvousVersion) {
    const auto port = parse_number<uint16_t>(pieces[1]);
    const auto secret = from_hex(pieces[2]);
    const auto settings_at = static_cast<size_t>(pieces[3].data() - text.data());
    if (port && secret) return {*port, *secret, std::string(text.substr(settings_at))};
  }
  const auto version = parse_number<int>(text.substr(0, text.find('/')));
  if (version && std::to_string(*version) != kRendezvousVersion) {
    fail(MUSTER_ERR_VERSION, "srun's plugin writes version {} of {}, but muster {} here reads {}",
         *version, local::kRendezvousVariable, MUSTER_VERSION, kRendezvousVersion);
  }
  fail(MUSTER_ERR_PROTOCOL, "{} is malformed", local::kRendezvousVariable);
}

}  // namespace muster::wire

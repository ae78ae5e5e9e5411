#include "plugin/rendezvous.hpp"

#include "util/error.hpp"

namespace muster::plugin {
namespace {

constexpr View kVersion = "1";

}  // namespace

std::string Rendezvous::text() const {
  // parse() drops empty fields, so empty settings are written as ",".
  return str_format("{}/{}/{}/{}", kVersion, port, to_hex(secret),
                    settings.empty() ? "," : settings);
}

// No error message may quote `text`, which holds the secret.
Rendezvous Rendezvous::parse(View text) {
  const std::vector<View> pieces = split(text, "/");
  if (pieces.size() >= 4 && pieces[0] == kVersion) {
    const auto port = parse_number<uint16_t>(pieces[1]);
    const auto secret = from_hex(pieces[2]);
    const auto settings_at = static_cast<size_t>(pieces[3].data() - text.data());
    if (port && secret) return {*port, *secret, std::string(text.substr(settings_at))};
  }
  const auto version = parse_number<int>(text.substr(0, text.find('/')));
  if (version && std::to_string(*version) != kVersion) {
    fail(MUSTER_ERR_VERSION, "srun's plugin writes version {} of {}, but muster {} here reads {}",
         *version, kRendezvousVariable, MUSTER_VERSION, kVersion);
  }
  fail(MUSTER_ERR_PROTOCOL, "{} is malformed", kRendezvousVariable);
}

}  // namespace muster::plugin

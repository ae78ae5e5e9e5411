// Parsers that stand alone.
#include <unistd.h>

#include "cli/doctor/plugstack.hpp"
#include "cli/doctor/slurm_conf.hpp"
#include "overlay/secure_channel.hpp"
#include "table/table.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "util/settings.hpp"
#include "wire/launch.hpp"
#include "wire/local.hpp"
#include "wire/peer.hpp"
#include "wire/rendezvous.hpp"
#include "wire/status.hpp"

namespace muster::fuzz {
namespace {

Fd file_with(View bytes) {
  Fd file = memory_file("fuzz", bytes.size());
  write_all(file.get(), bytes);
  return file;
}

// What decodes must encode to something that decodes to the same.
template <class... Types>
void round_trip(View input) {
  const auto one = [&]<class Type>(const Type * /*tag*/) {
    Bytes once;
    if (catch_error([&] { once = wire::encode(wire::decode<Type>(input)); })) return;
    require(wire::encode(wire::decode<Type>(once)) == once);
  };
  (one(static_cast<const Types *>(nullptr)), ...);
}

TARGET(records) {
  using namespace wire;
  round_trip<launch::HubConfig, launch::AgentConfig, local::Hello, local::Welcome, local::Variables,
             local::Membership, peer::Endpoint, peer::Greeting, launch::Topology, launch::Removal>(
      input);
  const auto step = decode<status::Step>(input);
  for (const status::Wait &wait : step.waits) {
    require(describe_awaited(wait, step).find('\n') == Bytes::npos);
  }
}

TARGET(secure_channel) {
  using overlay::SecureChannel;
  SecureChannel channel(SecureChannel::Role::acceptor, Bytes(32, 's'),
                        Bytes(SecureChannel::kNonceSize, 'n'));
  Bytes reply;
  while (const size_t used = channel.open(input, reply)) input.remove_prefix(used);
  require(!channel.trusted());
}

TARGET(settings) {
  catch_error([&] { wire::Rendezvous::parse(input); });
  Settings settings;
  settings.apply(input, "the input");
  Settings again;
  require(!catch_error([&] { again = Settings::from(settings.text()); }) && again == settings);
}

TARGET(table) {
  const table::Table table(Mapping(file_with(input), Mapping::Access::read));
  table.find({"", "key"});
  for (size_t slot = 0; slot < table.slot_count(); ++slot) {
    if (const auto record = table.at(slot)) table.find(record->key);
  }
  table.next_in("", 0);
}

// Without includes, which would have it read whatever files the fuzzer can name.
TARGET(configuration) {
  Bytes plain = lower(input);
  std::erase_if(plain, [](char c) { return c < 'a' || c > 'z'; });
  if (plain.find("include") != Bytes::npos) return;
  const Fd file = file_with(input);
  const std::string path = str_format("/proc/self/fd/{}", file.get());
  doctor::Plugstack::read(path);
  doctor::SlurmConf(path).value("PluginDir");
}

}  // namespace
}  // namespace muster::fuzz

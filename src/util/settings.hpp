// A step's settings, and the one table that parses them wherever they come from.
#pragma once

#include <optional>
#include <vector>

#include "util/log.hpp"
#include "util/tcp.hpp"

namespace muster {

struct Settings {
  enum class OnFailure : uint8_t { end, carry_on };
  enum class Pmi : uint8_t { automatic, fd, port };
  enum Framework : uint8_t { kTorch = 1, kPaddle = 2, kVw = 4 };

  uint32_t fanout = 16;
  std::optional<Duration> warn = std::chrono::seconds(60);
  std::optional<Duration> timeout;
  OnFailure on_failure = OnFailure::end;
  Duration grace = std::chrono::seconds(30);
  Pmi pmi = Pmi::automatic;
  uint8_t frameworks = kTorch;
  bool torch_store = false;
  std::string interface;
  PortRange ports;
  bool stats = false;
  LogLevel debug = LogLevel::off;
  bool watch = false;
  // Only the launcher has this one: text() leaves it out.
  std::string report;

  // env=paddle adds to what env=torch exports.
  bool exports_torch() const { return (frameworks & (kTorch | kPaddle)) != 0; }

  // Applies "NAME=VALUE" pairs, separated by commas or blanks. On a mistake it changes nothing and
  // throws a message that names `source`, the mistake and what would be right.
  void apply(View pairs, View source);

  // The user's variables of those names. Each throws as apply() does.
  void apply_pmi_fanout();
  void apply_muster_options();

  // Throws if `ports` is too narrow for any step with these settings.
  void check_port_count() const;

  // The form in which settings reach the daemons, which may be of another release. text() leaves
  // out the defaults above, so those can never change, and from() skips names that it does not
  // know.
  std::string text() const;
  static Settings from(View text);

  bool operator==(const Settings &) const = default;
};

// One line for each setting, for --help.
std::string describe_settings();

// "90" (seconds), "2m", "1.5 h", "250ms", or as Slurm writes times: "1:30" (minutes and seconds) or
// "1-12:00:00". Nothing if the text is none of those.
std::optional<Duration> parse_duration(View text);

}  // namespace muster

#include "util/settings.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "util/error.hpp"

namespace muster {
namespace {

constexpr uint32_t kWidestFanout = 4096;
constexpr std::array<std::pair<View, uint8_t>, 3> kFrameworks{
    {{"torch", Settings::kTorch}, {"paddle", Settings::kPaddle}, {"vw", Settings::kVw}}};

// Whether `value` is, in any case, one of the blank-separated `words`.
bool is_one_of(View value, View words) {
  const std::vector<View> choices = split(words, " ");
  return std::find(choices.begin(), choices.end(), lower(value)) != choices.end();
}

bool read_switch(bool &setting, View value) {
  setting = is_one_of(value, "on yes true 1");
  return setting || is_one_of(value, "off no false 0");
}

bool read_time(std::optional<Duration> &setting, View value) {
  setting = is_one_of(value, "none off never unlimited infinite -1") ? Duration::zero()
                                                                     : parse_duration(value);
  if (!setting) return false;
  if (*setting == Duration::zero()) setting.reset();
  return true;
}

bool read_fanout(Settings &settings, View value) {
  settings.fanout = parse_number<uint32_t>(value).value_or(0);
  return settings.fanout >= 1 && settings.fanout <= kWidestFanout;
}

bool read_on_failure(Settings &settings, View value) {
  const bool ends = lower(value) == "end";
  settings.on_failure = ends ? Settings::OnFailure::end : Settings::OnFailure::carry_on;
  return ends || lower(value) == "continue";
}

bool read_grace(Settings &settings, View value) {
  const auto time = is_one_of(value, "none off") ? Duration::zero() : parse_duration(value);
  settings.grace = time.value_or(Duration::zero());
  return time.has_value();
}

constexpr std::array<View, 3> kPmiNames{"auto", "fd", "port"};

bool read_pmi(Settings &settings, View value) {
  const auto *name = std::find(kPmiNames.begin(), kPmiNames.end(), lower(value));
  settings.pmi = static_cast<Settings::Pmi>(name - kPmiNames.begin());
  return name != kPmiNames.end();
}

bool read_debug(Settings &settings, View value) {
  bool is_on = false;
  const bool is_switch = read_switch(is_on, value);
  settings.debug = !is_switch ? LogLevel::trace : is_on ? LogLevel::events : LogLevel::off;
  return is_switch || lower(value) == "trace";
}

bool read_frameworks(Settings &settings, View value) {
  settings.frameworks = 0;
  if (lower(value) == "none") return true;
  for (const View word : split(value, "+, \t")) {
    const auto *known = std::find_if(kFrameworks.begin(), kFrameworks.end(),
                                     [&](const auto &entry) { return entry.first == lower(word); });
    if (known == kFrameworks.end()) return false;
    settings.frameworks |= known->second;
  }
  return settings.frameworks != 0;
}

// A "^" before the first entry makes all of them exclusions, as in NCCL_SOCKET_IFNAME.
bool read_interface(Settings &settings, View value) {
  const bool excludes = value.starts_with('^');
  std::vector<std::string> entries;
  for (View entry : split(value.substr(excludes ? 1 : 0), "+, \t")) {
    if (excludes && entry.starts_with('^')) entry.remove_prefix(1);
    if (entry.empty() || entry.starts_with('^')) return false;
    if (entry.find('/') != View::npos && !Subnet::parse(entry)) return false;
    entries.emplace_back(entry);
  }
  settings.interface = (excludes ? "^" : "") + join(entries, ",");
  if (is_one_of(settings.interface, "auto automatic")) settings.interface.clear();
  // These would be lost from either end of the list on its way to the nodes.
  return !entries.empty() && value.find_first_of("\"'\r\n") == View::npos;
}

bool read_ports(Settings &settings, View value) {
  settings.ports = {};
  if (is_one_of(value, "auto automatic")) return true;
  const size_t dash = value.find_first_of("-:");
  const View last = dash == View::npos ? value : value.substr(dash + 1);
  settings.ports = {parse_number<uint16_t>(trim(value.substr(0, dash))).value_or(0),
                    parse_number<uint16_t>(trim(last)).value_or(0)};
  return settings.ports.first >= 1024 && settings.ports.first <= settings.ports.last;
}

bool read_report(Settings &settings, View value) {
  settings.report = is_one_of(value, "none off") ? "" : value;
  return !value.empty() && !value.ends_with('/') && !is_one_of(value, "on yes true");
}

std::string write_switch(bool setting) { return setting ? "on" : "off"; }

std::string write_time(std::optional<Duration> time) {
  if (!time) return "none";
  const auto ms = time->count();
  return ms % 1000 == 0 ? str_format("{}s", ms / 1000) : str_format("{}ms", ms);
}

std::string write_frameworks(const Settings &settings) {
  std::vector<std::string> names;
  for (const auto &[name, bit] : kFrameworks) {
    if ((settings.frameworks & bit) != 0) names.emplace_back(name);
  }
  return names.empty() ? "none" : join(names, "+");
}

std::string write_ports(const Settings &settings) {
  const PortRange ports = settings.ports;
  return ports.first == 0 ? "auto" : str_format("{}-{}", ports.first, ports.last);
}

struct Row {
  View name;
  View accepts;
  bool (*read)(Settings &, View);
  std::string (*write)(const Settings &);
};

constexpr View kTimes = "a time such as 90, 30s, 2m or 1-00:00:00, or none";

constexpr std::array<Row, 14> kRows{{
    {"fanout", "a number from 1 to 4096", read_fanout,
     [](const Settings &s) { return str_format("{}", s.fanout); }},
    {"warn", kTimes, [](Settings &s, View v) { return read_time(s.warn, v); },
     [](const Settings &s) { return write_time(s.warn); }},
    {"timeout", kTimes, [](Settings &s, View v) { return read_time(s.timeout, v); },
     [](const Settings &s) { return write_time(s.timeout); }},
    {"on-failure", "end or continue", read_on_failure,
     [](const Settings &s) {
       return std::string(s.on_failure == Settings::OnFailure::end ? "end" : "continue");
     }},
    {"grace", "a time such as 0, 30s or 2m", read_grace,
     [](const Settings &s) { return write_time(s.grace); }},
    {"pmi", "auto, fd or port", read_pmi,
     [](const Settings &s) { return std::string(kPmiNames.at(static_cast<size_t>(s.pmi))); }},
    {"env", "none, or torch, paddle and vw joined with +", read_frameworks, write_frameworks},
    {"torch-store", "on or off", [](Settings &s, View v) { return read_switch(s.torch_store, v); },
     [](const Settings &s) { return write_switch(s.torch_store); }},
    {"interface", "auto, or a list such as ib0+eth*+10.1.0.0/16, or ^ and those to avoid",
     read_interface, [](const Settings &s) { return s.interface.empty() ? "auto" : s.interface; }},
    {"ports", "auto, or a range within 1024-65535 such as 60000-61000", read_ports, write_ports},
    {"stats", "on or off", [](Settings &s, View v) { return read_switch(s.stats, v); },
     [](const Settings &s) { return write_switch(s.stats); }},
    {"debug", "off, on or trace", read_debug,
     [](const Settings &s) {
       return s.debug == LogLevel::trace ? "trace" : write_switch(s.debug == LogLevel::events);
     }},
    {"watch", "on or off", [](Settings &s, View v) { return read_switch(s.watch, v); },
     [](const Settings &s) { return write_switch(s.watch); }},
    {"report", "a file's name, in which %j is the job and %s the step, or none", read_report,
     [](const Settings &) { return std::string("none"); }},
}};

const Row *find_row(View name) {
  std::string wanted = lower(name);
  std::replace(wanted.begin(), wanted.end(), '_', '-');
  const auto *row =
      std::find_if(kRows.begin(), kRows.end(), [&](const Row &r) { return r.name == wanted; });
  return row == kRows.end() ? nullptr : row;
}

const Row &row_named(View name, View source) {
  if (const Row *row = find_row(name)) return *row;
  std::vector<std::string> names;
  names.reserve(kRows.size());
  for (const Row &row : kRows) names.emplace_back(row.name);
  fail(MUSTER_ERR_ARGUMENT, "{}: there is no setting {}; the settings are {}", source, quote(name),
       join(names, ", "));
}

constexpr View kSeparators = ", \t\r\n";

// Without the separators and quotation marks around it, which Slurm's files pass on as typed.
View bare(View text) {
  constexpr View kWrapping = ", \t\r\n\"'";
  const size_t first = text.find_first_not_of(kWrapping);
  if (first == View::npos) return {};
  return text.substr(first, text.find_last_not_of(kWrapping) - first + 1);
}

// Where the last word of `text` starts.
size_t last_word(View text) {
  const size_t end = text.find_last_not_of(kSeparators);
  const size_t separator = end == View::npos ? end : text.find_last_of(kSeparators, end);
  return separator == View::npos ? 0 : separator + 1;
}

// A setting's name without "=" would otherwise pass for part of the value before it.
void refuse_bare_names(View text, View source) {
  for (const View word : split(text, Bytes(kSeparators) + "+")) {
    if (const Row *row = find_row(word)) {
      fail(MUSTER_ERR_ARGUMENT, "{0}: {1} needs a value: write {1}=VALUE, which is {2}", source,
           row->name, row->accepts);
    }
  }
}

std::optional<double> milliseconds_per(View unit) {
  if (is_one_of(unit, "ms msec millisecond milliseconds")) return 1;
  if (unit.empty() || is_one_of(unit, "s sec secs second seconds")) return 1e3;
  if (is_one_of(unit, "m min mins minute minutes")) return 60e3;
  if (is_one_of(unit, "h hr hrs hour hours")) return 3600e3;
  if (is_one_of(unit, "d day days")) return 86400e3;
  return std::nullopt;
}

// Up to three numbers between colons, in milliseconds. The first counts `first_unit` seconds, and
// each of the others a sixtieth of the one before.
std::optional<double> sexagesimal(View text, double first_unit) {
  const std::vector<View> parts = split(text, ":");
  const auto colons = static_cast<size_t>(std::count(text.begin(), text.end(), ':'));
  if (parts.size() != colons + 1 || parts.size() > 3) return std::nullopt;
  double seconds = 0;
  for (const View part : parts) {
    const auto number = parse_number<uint32_t>(part);
    if (!number) return std::nullopt;
    seconds += *number * first_unit;
    first_unit /= 60;
  }
  return seconds * 1e3;
}

// Slurm's forms, in milliseconds: MM:SS, HH:MM:SS, D-HH, D-HH:MM and D-HH:MM:SS.
std::optional<double> slurm_time(View text) {
  const size_t dash = text.find('-');
  if (dash == View::npos) return sexagesimal(text, text.find(':') == text.rfind(':') ? 60 : 3600);
  const auto days = parse_number<uint32_t>(text.substr(0, dash));
  const auto rest = sexagesimal(text.substr(dash + 1), 3600);
  if (!days || !rest) return std::nullopt;
  return *days * 86400e3 + *rest;
}

// "90", "1.5h" or "1m 30s", in milliseconds.
std::optional<double> time_with_units(View text) {
  constexpr View kDigits = "0123456789.";
  double total = 0;
  for (bool first = true; !text.empty(); first = false) {
    const size_t unit_at = std::min(text.find_first_not_of(kDigits), text.size());
    const size_t end = std::min(text.find_first_of(kDigits, unit_at), text.size());
    const View unit = trim(text.substr(unit_at, end - unit_at));
    const auto number = parse_number<double>(text.substr(0, unit_at));
    const auto scale = milliseconds_per(unit);
    if (!number || !scale || (unit.empty() && (!first || end < text.size()))) return std::nullopt;
    total += *number * *scale;
    text.remove_prefix(end);
  }
  return total;
}

enum class UnknownNames { refuse, skip };

// A name is the word before an "=", and its value runs up to the next name. So blanks and commas
// may stand anywhere: "warn = 2 min, env=torch,vw".
Settings with_pairs(Settings settings, View pairs, View source, UnknownNames unknown_names) {
  for (View rest = bare(pairs); !rest.empty();) {
    const size_t equals = rest.find('=');
    const size_t name_at = equals == View::npos ? rest.size() : last_word(rest.substr(0, equals));
    if (const View stray = bare(rest.substr(0, name_at)); !stray.empty()) {
      const View word = split(stray, kSeparators).front();
      refuse_bare_names(row_named(word, source).name, source);
    }
    const View name = bare(rest.substr(name_at, equals - name_at));
    rest.remove_prefix(equals + 1);

    const size_t next = rest.find('=');
    const size_t value_end = next == View::npos ? rest.size() : last_word(rest.substr(0, next));
    if (unknown_names == UnknownNames::refuse || find_row(name) != nullptr) {
      const Row &row = row_named(name, source);
      const View value = bare(rest.substr(0, value_end));
      refuse_bare_names(value, source);
      if (!row.read(settings, value)) {
        fail(MUSTER_ERR_ARGUMENT, "{}: {} cannot be {}; it takes {}", source, row.name,
             quote(value_end == 0 ? bare(rest) : value), row.accepts);
      }
    }
    rest.remove_prefix(value_end);
  }
  return settings;
}

}  // namespace

std::optional<Duration> parse_duration(View text) {
  constexpr double kTenYears = 3650 * 86400e3;
  text = trim(text);
  if (text.empty()) return std::nullopt;
  const auto ms = text.find_first_of(":-") == View::npos ? time_with_units(text) : slurm_time(text);
  if (!ms || *ms > kTenYears) return std::nullopt;
  const Duration rounded =
      std::chrono::round<Duration>(std::chrono::duration<double, std::milli>(*ms));
  return *ms == 0 ? rounded : std::max(rounded, Duration(1));
}

void Settings::apply(View pairs, View source) {
  *this = with_pairs(*this, pairs, source, UnknownNames::refuse);
}

// The variable is Slurm's, which sets no upper limit.
void Settings::apply_pmi_fanout() {
  const char *variable = std::getenv("PMI_FANOUT");
  const View width = trim(variable == nullptr ? "" : variable);
  if (parse_number<double>(width) > kWidestFanout) {
    fanout = kWidestFanout;
  } else if (!width.empty()) {
    apply(str_format("fanout={}", width), "PMI_FANOUT");
  }
}

void Settings::apply_muster_options() {
  if (const char *pairs = std::getenv("MUSTER_OPTIONS")) apply(pairs, "MUSTER_OPTIONS");
}

// One for the agent, two for PyTorch's and JAX's servers, and two for Paddle's and one of its
// ranks.
void Settings::check_port_count() const {
  const int needed = 1 + (exports_torch() ? 2 : 0) + ((frameworks & kPaddle) != 0 ? 2 : 0);
  const int count = ports.last - ports.first + 1;
  if (ports.first == 0 || count >= needed) return;
  fail(
      MUSTER_ERR_ARGUMENT,
      "ports={} has {}, but with env={} a node needs at least {}; widen the range, or set env=none",
      write_ports(*this), counted(static_cast<size_t>(count), "port"), write_frameworks(*this),
      needed);
}

std::string Settings::text() const {
  std::vector<std::string> pairs;
  for (const Row &row : kRows) {
    const std::string value = row.write(*this);
    if (value != row.write(Settings())) pairs.push_back(str_format("{}={}", row.name, value));
  }
  return join(pairs, ",");
}

Settings Settings::from(View text) {
  return with_pairs({}, text, "the step's settings", UnknownNames::skip);
}

std::string describe_settings() {
  std::string lines;
  for (const Row &row : kRows) {
    lines +=
        str_format("  {:<12} {} (default: {})\n", row.name, row.accepts, row.write(Settings()));
  }
  return lines;
}

}  // namespace muster

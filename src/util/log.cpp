#include "util/log.hpp"

#include <ctime>

namespace muster {
namespace {

struct Log {
  std::string source;
  std::function<void(const std::string &)> sink;
};

// Never destroyed, so that destructors can log at exit.
Log &the_log() {
  static Log *const log = new Log;
  return *log;
}

std::string time_of_day() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  tm local{};
  ::localtime_r(&now.tv_sec, &local);
  return str_format("{:02}:{:02}:{:02}.{:03}", local.tm_hour, local.tm_min, local.tm_sec,
                    now.tv_nsec / 1'000'000);
}

}  // namespace

void start_log(LogLevel level, std::string source, std::function<void(const std::string &)> sink) {
  log_level = level;
  the_log() = {std::move(source), std::move(sink)};
}

// An error from the sink is ignored, because there is nowhere else to report it.
void write_log(View text) noexcept {
  catch_error(
      [&] { the_log().sink(str_format("{} {}: {}", time_of_day(), the_log().source, text)); });
}

void log_request(Rank rank, View protocol, View request, View key) {
  if (!is_tracing()) return;
  write_log(str_format("rank {}: {} {}{}", rank, protocol, printable(request, 40),
                       key.empty() ? "" : " " + quote(key)));
}

}  // namespace muster

// api_cases CASE: every rank checks one part of libmuster, and prints "ok".
#include "cases.hpp"

#include <sys/resource.h>

#include <array>
#include <cstdio>
#include <cstring>

namespace cases {
namespace {

constexpr size_t kPeriod = 257;

Cases &all() {
  static Cases cases;
  return cases;
}

void end_step(const char *why) {
  muster_t *world = nullptr;
  if (muster_init(&world) == MUSTER_OK) muster_abort(world, 1, why);
}

}  // namespace

Register::Register(std::initializer_list<Cases::value_type> some) { all().insert(some); }

void fail_check(const char *condition, const char *file, int line) {
  fprintf(stderr, "%s:%d: not true: %s\nlast error: %s\n", file, line, condition,
          muster_last_error());
  end_step("a check failed");
  exit(1);
}

string pattern(size_t size, int seed) {
  string bytes(size, '\0');
  for (size_t at = 0; at < std::min(size, kPeriod); ++at) bytes[at] = char(at * 7 + seed);
  for (size_t done = kPeriod; done < size; done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, size - done));
  }
  return bytes;
}

bool is_pattern(std::string_view bytes, int seed) {
  const size_t first = std::min(bytes.size(), kPeriod);
  return bytes.starts_with(pattern(first, seed)) && bytes.starts_with(bytes.substr(first));
}

int variable(const char *name, int otherwise) {
  const char *text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoi(text);
}

bool error_mentions(const string &text) {
  return std::strstr(muster_last_error(), text.c_str()) != nullptr;
}

int sum_over(const Group &group, int mine) {
  std::array total{mine};
  group.allreduce(total);
  return total[0];
}

void expect_reduction(const Group &group, size_t count, muster_type_t type, muster_op_t op,
                      const string &mine, const string &expected) {
  muster_t *m = group.handle();
  const int root = int(count % size_t(group.size()));
  for (const bool in_place : {false, true}) {
    string in = mine;
    string out = in_place ? mine : string(mine.size(), '?');
    const char *source = in_place ? out.data() : in.data();
    muster::check(muster_allreduce(m, source, out.data(), count, type, op));
    REQUIRE(out == expected && in == mine);
    mine.copy(out.data(), mine.size());
    muster::check(muster_reduce(m, source, out.data(), count, type, op, root));
    REQUIRE(out == (group.rank() == root ? expected : mine) && in == mine);
  }
}

size_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return size_t(usage.ru_maxrss) * 1024;
}

}  // namespace cases

int main(int count, char **arguments) try {
  REQUIRE(count == 2 && cases::all().contains(arguments[1]));
  cases::all().at(arguments[1])(muster::Group::world());
  puts("ok");
} catch (const std::exception &error) {
  fprintf(stderr, "api_cases: %s\n", error.what());
  cases::end_step("a call failed");
  return 1;
}

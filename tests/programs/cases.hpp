// What the files of cases for libmuster share. cases.cpp has main(), which runs one on every rank.
// A case works with any number of ranks and nodes, unless it says otherwise.
#pragma once

#include <array>
#include <map>
#include <muster/muster.hpp>

#define REQUIRE(condition) \
  ((condition) ? void() : ::cases::fail_check(#condition, __FILE__, __LINE__))

namespace cases {

using muster::Group;
using std::string;
using std::to_string;
using namespace std::chrono_literals;

using Cases = std::map<string, void (*)(const Group &)>;

struct Register {
  Register(std::initializer_list<Cases::value_type> some);
};

// Ends the whole step, so that no rank waits for the one that failed.
[[noreturn]] void fail_check(const char *condition, const char *file, int line);

inline constexpr size_t kMiB = 1 << 20;
inline constexpr std::array kAlgorithms{MUSTER_AUTOMATIC, MUSTER_DOUBLING, MUSTER_TREE,
                                        MUSTER_RING};

// Bytes of every value, which differ with the seed and do not repeat at any power of two.
string pattern(size_t size, int seed);
bool is_pattern(std::string_view bytes, int seed);

int variable(const char *name, int otherwise);
bool error_mentions(const string &text);
int sum_over(const Group &group, int mine);

template <class Items>
string bytes_of(const Items &items) {
  return {reinterpret_cast<const char *>(items.data()), items.size() * sizeof items[0]};
}

// An allreduce and a reduce, each apart and in place.
void expect_reduction(const Group &group, size_t count, muster_type_t type, muster_op_t op,
                      const string &mine, const string &expected);

// The most memory that this process has had resident.
size_t peak_memory();

inline int last_rank(const Group &group) { return group.size() - 1; }
inline int next_rank(const Group &group) { return (group.rank() + 1) % group.size(); }
inline int previous_rank(const Group &group) {
  return (group.rank() + last_rank(group)) % group.size();
}

}  // namespace cases

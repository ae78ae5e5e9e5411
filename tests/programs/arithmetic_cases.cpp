// The cases for averages at the ends of each type's range, and for the floating-point environment.
#include <array>
#include <cfenv>
#include <cmath>
#include <cstring>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "cases.hpp"

namespace cases {
namespace {

// One element of an average: this rank's value, and the mean of all ranks'.
template <class T>
struct Element {
  T mine;
  T mean;
};

// Ordinary elements, and then the extreme ones from the middle of the buffer on.
template <class T>
void expect_average(const Group &group, muster_type_t type, size_t count, Element<T> ordinary,
                    const std::vector<Element<T>> &extremes) {
  std::vector<T> mine(count, ordinary.mine);
  std::vector<T> means(count, ordinary.mean);
  for (size_t at = count / 2; at < count; ++at) {
    mine[at] = extremes[at % extremes.size()].mine;
    means[at] = extremes[at % extremes.size()].mean;
  }
  expect_reduction(group, count, type, MUSTER_AVERAGE, bytes_of(mine), bytes_of(means));
}

template <class T>
void average_integers(const Group &group, size_t count) {
  const auto element = [&](auto value_on) {
    __int128_t sum = 0;
    for (int rank = 0; rank < group.size(); ++rank) sum += T(value_on(rank));
    return Element<T>{T(value_on(group.rank())), T(sum / group.size())};
  };
  constexpr T kLeast = std::numeric_limits<T>::min();
  constexpr T kMost = std::numeric_limits<T>::max();
  expect_average(group, muster::type_of<T>(), count, element([](int rank) { return rank; }),
                 {element([](int) { return kMost; }), element([](int) { return kLeast; }),
                  element([](int rank) { return kMost - rank; }),
                  element([](int rank) { return kLeast + rank; }),
                  element([](int rank) { return rank % 2 == 0 ? kLeast : kMost; })});
}

// Floats are given by their bits. The sums of these values are exact, whatever their order.
template <class Bits>
void average_floats(const Group &group, muster_type_t type, size_t count, Bits infinity) {
  constexpr Bits kSign = Bits(1) << (8 * sizeof(Bits) - 1);
  const auto least_normal = Bits(infinity & -infinity);
  const auto huge = Bits(infinity - least_normal / 2);
  const auto nan = Bits(infinity + least_normal / 2);
  const bool is_first = group.rank() == 0;
  const bool is_middle = 2 * group.rank() == last_rank(group);
  const auto cancelling = Bits(2 * group.rank() < group.size() ? huge : huge | kSign);
  expect_average<Bits>(group, type, count, {Bits(huge / 2 & infinity), Bits(huge / 2 & infinity)},
                       {{huge, huge},
                        {Bits(huge | kSign), Bits(huge | kSign)},
                        {is_middle ? Bits(0) : cancelling, 0},
                        {1, 1},
                        {Bits(2 * group.rank() + 1), Bits(group.size())},
                        {is_first ? infinity : Bits(huge | kSign), infinity},
                        {is_first ? nan : huge, nan}});
}

// The sum of several maxima is rounded, and so their average may be a little less.
template <class T>
void average_maxima(const Group &group) {
  constexpr T kMost = std::numeric_limits<T>::max();
  std::array values{kMost, -kMost};
  group.allreduce(values, MUSTER_AVERAGE);
  REQUIRE(values[0] <= kMost && values[0] / kMost > T(0.99999) && values[1] == -values[0]);
}

template <class... Types>
void average_each(const Group &group, size_t count) {
  (average_integers<Types>(group, count), ...);
  average_floats<uint16_t>(group, MUSTER_FLOAT16, count, 0x7c00);
  average_floats<uint16_t>(group, MUSTER_BFLOAT16, count, 0x7f80);
  average_floats<uint32_t>(group, MUSTER_FLOAT32, count, 0x7f800000);
  average_floats<uint64_t>(group, MUSTER_FLOAT64, count, 0x7ff0000000000000);
}

void extreme_averages(const Group &world) {
  for (const muster_algorithm_t algorithm : kAlgorithms) {
    world.set_algorithm(algorithm);
    for (const size_t count : {15, 20011}) {
      average_each<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>(world,
                                                                                             count);
    }
    average_maxima<float>(world);
    average_maxima<double>(world);
  }
}

// The first chunks hold ordinary values, and the extreme values start in the middle of a chunk.
void long_averages(const Group &world) { average_each<uint8_t, int64_t>(world, 2 * kMiB + 20011); }

// ---- The floating-point environment ----

void flush_subnormals() {
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined __aarch64__
  uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
}

// Subnormal, inexact, overflowing and invalid results, by each operation and by a function.
string awkward_results(const Group &group) {
  const auto rank = uint32_t(group.rank());
  const std::vector<uint32_t> mine{0x00010001 + rank, 0x00800001, 0x3f813c01 + (rank << 24),
                                   0x7f7f7bff, 0x7f800000 | rank << 31};
  const size_t size = mine.size() * sizeof mine[0];
  string results;
  string out(size, '?');
  for (const muster_type_t type : {MUSTER_FLOAT16, MUSTER_BFLOAT16, MUSTER_FLOAT32}) {
    const size_t count = size / (type == MUSTER_FLOAT32 ? 4 : 2);
    for (const auto op : {MUSTER_SUM, MUSTER_PRODUCT, MUSTER_MIN, MUSTER_MAX, MUSTER_AVERAGE}) {
      muster::check(muster_allreduce(group.handle(), mine.data(), out.data(), count, type, op));
      results += out;
    }
  }
  std::array<float, 4> floats{};
  std::memcpy(floats.data(), mine.data(), sizeof floats);
  std::array<float, 4> by_long_double = floats;
  group.allreduce_with(floats, std::plus());
  group.allreduce_with(by_long_double, [](float a, float b) { return float((0.1L * a) * b); });
  return results + bytes_of(floats) + bytes_of(by_long_double);
}

// All that can be changed: modes, traps and flags.
std::array<uint64_t, 4> environment() {
  std::array<uint64_t, 4> state{unsigned(fegetround()), unsigned(fegetexcept()),
                                unsigned(fetestexcept(FE_ALL_EXCEPT))};
#ifdef __x86_64__
  state[3] = _mm_getcsr();
#elif defined __aarch64__
  asm volatile("mrs %0, fpcr" : "=r"(state[3]));
#endif
  return state;
}

// Rank 0 changes one thing at a time.
void odd_environment(const Group &world) {
  const std::array<void (*)(), 5> changes{flush_subnormals, [] {}, [] { fesetround(FE_UPWARD); },
                                          [] { fesetround(FE_TOWARDZERO); },
                                          [] { feenableexcept(FE_ALL_EXCEPT); }};
  for (const muster_algorithm_t algorithm : kAlgorithms) {
    world.set_algorithm(algorithm);
    const string usual = awkward_results(world);
    for (const auto change : changes) {
      fesetenv(FE_DFL_ENV);
      if (world.rank() == 0) change();
      const auto before = environment();
      REQUIRE(awkward_results(world) == usual);
      REQUIRE(environment() == before);
    }
    fesetenv(FE_DFL_ENV);
  }
}

const Register arithmetic_cases{
    {"extreme-averages", extreme_averages},
    {"long-averages", long_averages},
    {"odd-environment", odd_environment},
};

}  // namespace
}  // namespace cases

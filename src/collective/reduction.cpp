#include "collective/reduction.hpp"

#include <array>
#include <cstring>

#include "base/failure.hpp"

namespace muster::collective {
namespace {

template <class T, muster_op_t Op>
T apply(T a, T b) {
  // Integers wrap around, which only unsigned arithmetic may.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if constexpr (Op == MUSTER_SUM)
    return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
  if constexpr (Op == MUSTER_PRODUCT) {
    return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
  }
  if constexpr (Op == MUSTER_MIN) return b < a ? b : a;
  return a < b ? b : a;
}

template <class T, muster_op_t Op>
void combine(char *__restrict total, const char *__restrict more, size_t count) {
  for (size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    T a;
    T b;
    std::memcpy(&a, total + at, sizeof a);
    std::memcpy(&b, more + at, sizeof b);
    a = apply<T, Op>(a, b);
    std::memcpy(total + at, &a, sizeof a);
  }
}

constexpr std::array<View, 4> kOps{"sum", "product", "min", "max"};

struct Type {
  View name;
  size_t size;
  std::array<decltype(Reduction::combine), kOps.size()> kernels;
};

template <class T>
constexpr Type type(View name) {
  return {name,
          sizeof(T),
          {combine<T, MUSTER_SUM>, combine<T, MUSTER_PRODUCT>, combine<T, MUSTER_MIN>,
           combine<T, MUSTER_MAX>}};
}

// In the order of muster_type_t.
constexpr std::array kTypes{
    type<int8_t>("int8"),     type<uint8_t>("uint8"),   type<int16_t>("int16"),
    type<uint16_t>("uint16"), type<int32_t>("int32"),   type<uint32_t>("uint32"),
    type<int64_t>("int64"),   type<uint64_t>("uint64"), type<float>("float32"),
    type<double>("float64"),
};

const auto &row(const auto &table, int index, View what) {
  if (index < 0 || static_cast<size_t>(index) >= table.size()) {
    fail(MUSTER_ERR_ARGUMENT, "{} is not a {}", index, what);
  }
  return table.at(static_cast<size_t>(index));
}

}  // namespace

Reduction reduction_for(int type, int op) {
  const Type &known = row(kTypes, type, "muster_type_t");
  return {known.size, row(known.kernels, op, "muster_op_t")};
}

std::string describe_reduction(int type, int op) {
  return sprint("{} of {}", row(kOps, op, "muster_op_t"), row(kTypes, type, "muster_type_t").name);
}

}  // namespace muster::collective

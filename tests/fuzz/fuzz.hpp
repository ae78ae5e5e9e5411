// libFuzzer targets, all in one program: MUSTER_FUZZ_TARGET=NAME ./fuzz. With no name it lists
// them.
//
// A target may throw a Exception, which is how a parser refuses. Anything else is a finding.
#pragma once

#include "util/error.hpp"

#define TARGET(name)                                                                       \
  void fuzz_##name(::muster::View input);                                                  \
  [[maybe_unused]] const bool name##_enrolled = ::muster::fuzz::enrol(#name, fuzz_##name); \
  void fuzz_##name(::muster::View input)

namespace muster::fuzz {

bool enrol(const char *name, void (*target)(View)) noexcept;

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace muster::fuzz

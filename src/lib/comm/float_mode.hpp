// Gives arithmetic the same floating-point environment on every rank, whatever its program has set.
#pragma once

#include <array>
#include <cfenv>

#include "util/types.hpp"

namespace muster::comm {

// While this object lives, the thread rounds to nearest, keeps subnormals and takes no trap.
// Afterwards the thread's modes and flags are as they were. <cfenv> takes longer than a small
// allreduce, so on x86-64 and AArch64 this uses the registers, and writes only those that differ.
class DefaultFloatMode : NonCopyable {
#if defined __x86_64__
 public:
  DefaultFloatMode() : callers_(read()) {
    if ((callers_ & ~kFlags) != kDefault) write(kDefault);
  }

  ~DefaultFloatMode() {
    if (read() != callers_) write(callers_);
  }

 private:
  static constexpr uint32_t kFlags = 0x3f;
  static constexpr uint32_t kDefault = 0x1f80;

  static uint32_t read() {
    uint32_t value = 0;
    asm volatile("stmxcsr %0" : "=m"(value) : : "memory");
    return value;
  }

  static void write(uint32_t value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }

  uint32_t callers_;

#elif defined __aarch64__
 public:
  DefaultFloatMode() {
    asm volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(control_), "=r"(status_) : : "memory");
    if (control_ != 0) asm volatile("msr fpcr, xzr" : : : "memory");
  }

  ~DefaultFloatMode() {
    uint64_t status = 0;
    asm volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
    if (status != status_) asm volatile("msr fpsr, %0" : : "r"(status_) : "memory");
    if (control_ != 0) asm volatile("msr fpcr, %0" : : "r"(control_) : "memory");
  }

 private:
  uint64_t control_ = 0;
  uint64_t status_ = 0;

#else
 public:
  DefaultFloatMode() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
#endif
};

// The same for long double, which on x86 uses the x87 unit and its separate environment.
class [[maybe_unused]] DefaultLongDoubleMode : NonCopyable {
#ifdef __x86_64__
 public:
  DefaultLongDoubleMode() : callers_(read()) {
    if (callers_.control != kDefaultControl) asm volatile("fninit" : : : "memory");
  }

  ~DefaultLongDoubleMode() {
    if (read() != callers_) write(callers_);
  }

 private:
  static constexpr uint16_t kDefaultControl = 0x37f;

  struct State {
    uint16_t control = 0;
    uint16_t status = 0;

    bool operator==(const State &) const = default;
  };

  static State read() {
    State state;
    asm volatile("fnstcw %0; fnstsw %1" : "=m"(state.control), "=a"(state.status) : : "memory");
    return state;
  }

  // The status can be written only as part of the whole environment.
  static void write(State state) {
    std::array<uint32_t, 7> environment{};
    asm volatile("fnstenv %0" : "=m"(environment) : : "memory");
    environment[0] = state.control;
    environment[1] = state.status;
    asm volatile("fldenv %0" : : "m"(environment) : "memory");
  }

  State callers_;
#endif
};

}  // namespace muster::comm

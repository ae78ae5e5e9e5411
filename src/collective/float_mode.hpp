// Gives arithmetic the same floating-point environment on every rank, whatever its program has set.
#pragma once

#include <array>
#include <cfenv>

#include "base/types.hpp"

namespace muster::collective {

// While it lives, the thread rounds to nearest, keeps subnormals and takes no trap. Afterwards its
// modes and flags are as they were. <cfenv> takes longer than a small allreduce, so this uses the
// registers where it knows them, and writes only those that differ.
class DefaultFloatMode : Pinned {
#if defined __x86_64__
 public:
  DefaultFloatMode() : mxcsr_(read_mxcsr()), x87_(read_x87()) {
    if ((mxcsr_ & ~kFlags) != kDefaultMxcsr) write_mxcsr(kDefaultMxcsr);
    if (x87_.control != kDefaultX87) asm volatile("fninit" : : : "memory");
  }

  ~DefaultFloatMode() {
    if (read_x87() != x87_) write_x87(x87_);
    if (read_mxcsr() != mxcsr_) write_mxcsr(mxcsr_);
  }

 private:
  static constexpr uint32_t kFlags = 0x3f;
  static constexpr uint32_t kDefaultMxcsr = 0x1f80;
  static constexpr uint16_t kDefaultX87 = 0x37f;

  // The unit for long double, which a caller's function may use.
  struct X87 {
    uint16_t control = 0;
    uint16_t status = 0;

    bool operator==(const X87 &) const = default;
  };

  static uint32_t read_mxcsr() {
    uint32_t value = 0;
    asm volatile("stmxcsr %0" : "=m"(value) : : "memory");
    return value;
  }

  static void write_mxcsr(uint32_t value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }

  static X87 read_x87() {
    X87 state;
    asm volatile("fnstcw %0; fnstsw %1" : "=m"(state.control), "=a"(state.status) : : "memory");
    return state;
  }

  // The status can be written only as part of the whole environment.
  static void write_x87(X87 state) {
    std::array<uint32_t, 7> environment{};
    asm volatile("fnstenv %0" : "=m"(environment) : : "memory");
    environment[0] = state.control;
    environment[1] = state.status;
    asm volatile("fldenv %0" : : "m"(environment) : "memory");
  }

  uint32_t mxcsr_;
  X87 x87_;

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

}  // namespace muster::collective

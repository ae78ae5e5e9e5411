#include "wire/open_mpi_ports.hpp"

namespace muster::pmix {
namespace {

struct ProcessName {
  View job;
  // Nothing for a wildcard.
  std::optional<Rank> rank;
};

// Of text that starts with "JOB.RANK:". A job's name can have dots.
std::optional<ProcessName> first_name_in(View text) {
  const View name = text.substr(0, text.find(':'));
  const size_t dot = name.rfind('.');
  if (dot == View::npos) return std::nullopt;
  return ProcessName{name.substr(0, dot), parse_number<Rank>(name.substr(dot + 1))};
}

// Jenkins's one-at-a-time hash.
uint32_t hash_of(View nspace) {
  uint32_t hash = 0;
  for (const char c : nspace) {
    hash = (hash + static_cast<uint8_t>(c)) * (1 + (1U << 10));
    hash ^= hash >> 6;
  }
  hash *= 1 + (1U << 3);
  hash ^= hash >> 11;
  return hash * (1 + (1U << 15));
}

// Open MPI 4 clears one bit of the namespace's hash, and Open MPI 5 folds it into the upper half.
bool is_number_of(View job, View nspace) {
  const uint32_t hash = hash_of(nspace);
  const std::optional<uint32_t> number = parse_number<uint32_t>(job);
  return number == (hash & ~0x8000U) || number == (hash ^ hash >> 16) << 16;
}

}  // namespace

bool is_connect_key(View key) { return key.ends_with(":connect"); }

bool is_port_key(View key) { return key.ends_with(":accept") || is_connect_key(key); }

bool is_port_of(View key, View step) {
  const auto opener = first_name_in(key);
  return opener && is_number_of(opener->job, namespace_of(step));
}

bool needs_another_step(View key, View value, uint32_t step_size) {
  const auto opener = first_name_in(key);
  const auto caller = first_name_in(value);
  if (!is_port_key(key) || !opener || !opener->rank || !caller) return false;
  const bool is_whole_step = caller->rank.value_or(step_size) >= step_size || step_size == 1;
  const bool is_own_port = opener->job == caller->job || is_number_of(opener->job, caller->job);
  return !is_own_port || is_whole_step;
}

Error other_step_error(View side) {
  return {
      MUSTER_ERR_UNSUPPORTED,
      str_format("the other side of this MPI_Comm_{} must be in another step, and muster does not "
                 "connect steps; run both programs as one step, as in srun A : B",
                 side)};
}

}  // namespace muster::pmix

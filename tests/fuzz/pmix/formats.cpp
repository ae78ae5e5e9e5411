// What muster-pmix reads of libpmix's own formats. The items in them are unpacked by the real
// libpmix, whose leaks and whose handling of elaborate values are not under test.
#include <sanitizer/lsan_interface.h>

#include "pmix/delta.hpp"
#include "pmix/depot.hpp"
#include "pmix/fence_data.hpp"
#include "pmix/job.hpp"
#include "pmix/lookout.hpp"
#include "pmix/request.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "util/socket.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" decltype(PMIx_Data_unpack) __real_PMIx_Data_unpack;

extern "C" pmix_status_t __wrap_PMIx_Data_unpack(const pmix_proc_t *source,
                                                 pmix_data_buffer_t *buffer, void *items,
                                                 int32_t *count, pmix_data_type_t type) {
  const __lsan::ScopedDisabler leaks_are_its_own;
  if (type == PMIX_VALUE) {
    pmix_data_buffer_t ahead = *buffer;
    pmix_data_type_t inner = PMIX_UNDEF;
    int32_t one = 1;
    __real_PMIx_Data_unpack(source, &ahead, &inner, &one, PMIX_UINT16);
    if (inner != PMIX_STRING && inner != PMIX_UINT32) return PMIX_ERR_NOT_SUPPORTED;
  }
  return __real_PMIx_Data_unpack(source, buffer, items, count, type);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace muster::fuzz {
namespace {

constexpr uint32_t kPmixRanks = 4;

// The first of two nodes.
struct PmixServer {
  PmixServer() {
    pmix::host = &host;
    const __lsan::ScopedDisabler leaks_are_its_own;
    pmix::start_server(module, layout);
  }

  step::Layout layout{{{"a", RankSet::below(2), 0, kPmixRanks},
                       {"b", RankSet::below(kPmixRanks).without(RankSet::below(2)), 0, kPmixRanks}},
                      kPmixRanks};
  pmix::Line line{socket_pair().first};
  pmix::Lookout lookout{line, RankSet::below(2)};
  pmix::Depot depot{layout};
  pmix::Host host{line,
                  lookout,
                  depot,
                  {.step = "7.0", .size = kPmixRanks, .roster = layout.roster(), .pids = {0, 0}},
                  wire::pmix::namespace_of("7.0")};
  pmix_server_module_t module{};
};

// Its threads never end, so it is never destroyed.
void need_pmix_server() { [[maybe_unused]] static const auto *const server = new PmixServer; }

TARGET(pmix_request) {
  need_pmix_server();
  const pmix::Request request = pmix::parse_request(Bytes(input));
  require(request.reads.value_or(0) < kPmixRanks);
  require(!request.waits || request.waits->members.without(RankSet::below(kPmixRanks)).empty());
}

Bytes entries_in(View data) {
  Bytes entries;
  if (data.empty()) return entries;
  pmix::filter_fence_data(data, [&](const pmix::Committed &entry) {
    entries += wire::encode(entry.rank) + wire::encode(entry.key) + wire::encode(entry.packed);
    return false;
  });
  return entries;
}

// Keeping everything changes nothing, whatever else is kept can be read again, and data is never
// longer for being trimmed.
TARGET(pmix_fence) {
  need_pmix_server();
  pmix::Delta delta;
  const RankSet world = RankSet::below(kPmixRanks);
  const pmix::Delta::Trimmed first = delta.trim(world, input);
  delta.delivered(world, first.version);
  require(first.data.size() <= input.size() &&
          delta.trim(world, input).data.size() <= input.size());

  const Bytes whole = pmix::filter_fence_data(input, [](const pmix::Committed &) { return true; });
  bool keeps = false;
  const Bytes half =
      pmix::filter_fence_data(input, [&](const pmix::Committed &) { return keeps = !keeps; });
  require(!catch_error([&] {
    require(entries_in(whole) == entries_in(input));
    require(entries_in(half).size() <= entries_in(input).size());
  }));
}

}  // namespace
}  // namespace muster::fuzz

#include "pmix/request.hpp"

#include <arpa/inet.h>

#include <cstring>

#include "pmix/job.hpp"
#include "pmix/line.hpp"

namespace muster::pmix {
namespace {

using wire::Operation;
using wire::pmix::Waiting;

// Part of the protocol between libpmix's clients and servers, which every release keeps.
enum class Command : uint8_t {
  fence = 3,
  get = 4,
  finalize = 5,
  connect = 10,
  disconnect = 11,
  group_construct = 24,
};

uint32_t big_endian_at(View bytes, size_t offset) {
  uint32_t number = 0;
  std::memcpy(&number, bytes.substr(offset).data(), sizeof number);
  return ntohl(number);
}

Request collective(Unpacker &in, Operation operation, std::string name = {}) {
  const auto count = in.take<size_t>(PMIX_SIZE);
  if (count == 0 || count > host->config.size) return {};
  std::vector<pmix_proc_t> procs(count);
  in.take(procs.data(), static_cast<uint32_t>(count), PMIX_PROC);
  return {.waits = Waiting{
              .operation = operation, .name = std::move(name), .members = members_of(procs)}};
}

Request get(Unpacker &in) {
  const std::string nspace = in.take_string();
  const auto rank = in.take<pmix_rank_t>(PMIX_PROC_RANK);
  if (rank == PMIX_RANK_WILDCARD) return {};
  if (nspace != host->nspace || rank >= host->config.size) return {.may_read_any = true};
  return {.reads = rank, .waits = Waiting{.members = RankSet::of({&rank, 1})}};
}

}  // namespace

Header::Header(View bytes) : tag(big_endian_at(bytes, 4)), body_size(big_endian_at(bytes, 8)) {}

Request parse_request(Bytes body) {
  Unpacker in(std::move(body));
  switch (in.take<Command>(PMIX_COMMAND)) {
    case Command::fence:
      return collective(in, Operation::pmix_fence);
    case Command::connect:
      return collective(in, Operation::connect);
    case Command::disconnect:
      return collective(in, Operation::disconnect);
    case Command::group_construct:
      return collective(in, Operation::group_construct, in.take_string());
    case Command::get:
      return get(in);
    case Command::finalize:
      return {.finalizes = true};
  }
  return {};
}

}  // namespace muster::pmix

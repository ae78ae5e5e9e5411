#include <atomic>

#include "pmix/delta.hpp"
#include "pmix/depot.hpp"
#include "pmix/fence_data.hpp"
#include "pmix/job.hpp"
#include "pmix/lookout.hpp"
#include "pmix/upcalls.hpp"

namespace muster::pmix {
namespace {

using wire::Operation;
using wire::pmix::Collect;

// Once a client has died, libpmix passes on collectives without it, as if it had taken part. Those
// must never complete, and the lookout goes on reporting who waits in them.
void collect(const Collect &request, Line::Done done) {
  if (!host->lookout.has_lost_any(request.members)) host->line.ask(request, std::move(done));
}

// libpmix takes all nodes' data end to end, after `skipped` bytes of muster's own in each part.
Bytes joined(View parts, size_t skipped = 0) {
  Bytes data;
  data.reserve(parts.size());
  wire::for_each<wire::Part>(parts,
                             [&](const wire::Part &part) { data += part.bytes.substr(skipped); });
  return data;
}

void deliver(const Error &error, Bytes data, pmix_modex_cbfunc_t callback, void *context) {
  auto *kept = new Bytes(std::move(data));
  callback(status_of(error), kept->empty() ? nullptr : kept->data(), kept->size(), context,
           release<Bytes>, kept);
}

// Later releases give the error to one of a node's members, and tell the others that all is well.
bool fails_a_fence_for_all() { return libpmix_version() == "4.2.2"; }

pmix_status_t fence(const pmix_proc_t *procs, size_t count, const pmix_info_t * /*infos*/,
                    size_t /*info_count*/, char *data, size_t size, pmix_modex_cbfunc_t callback,
                    void *context) {
  return upcall([&] {
    static Delta delta;
    const RankSet members = members_of({procs, count});
    const Delta::Trimmed news = delta.trim(members, {data, size});
    collect(Collect{0, Operation::pmix_fence, {}, members, news.data},
            [=, version = news.version](const Error &error, View parts) {
              if (!error) delta.delivered(members, version);
              if (error && !fails_a_fence_for_all()) host->lookout.hang_up_on(members);
              if (!fence_layout_is_known()) return deliver(error, joined(parts), callback, context);
              host->depot.hold(parts);
              deliver(error, {}, callback, context);
            });
  });
}

// With one namespace there is nothing to connect, so all that is left is to wait for each other.
template <Operation Kind>
pmix_status_t meet(const pmix_proc_t *procs, size_t count, const pmix_info_t * /*infos*/,
                   size_t /*info_count*/, pmix_op_cbfunc_t callback, void *context) {
  return upcall([&] {
    collect(Collect{0, Kind, {}, members_of({procs, count}), {}},
            [=](const Error &error, View) { callback(status_of(error), context); });
  });
}

// Never 0, and never offered twice in the step. A group takes its first node's offer.
uint64_t offer_context_id() {
  static std::atomic<uint64_t> offers = 0;
  return offers++ * host->config.roster.size() + host->config.node + 1;
}

void deliver_group(const Error &error, View parts, std::vector<pmix_proc_t> members,
                   pmix_info_cbfunc_t callback, void *context) {
  auto results = std::make_unique<Infos>();
  if (!parts.empty()) {
    // libpmix 5 takes the members from its host, and its clients fail on an empty list.
    const pmix_data_array_t membership{PMIX_PROC, members.size(), members.data()};
    results->add(PMIX_GROUP_MEMBERSHIP, &membership, PMIX_DATA_ARRAY);
    const size_t context_id = wire::decode<uint64_t>(wire::decode<wire::Part>(parts).bytes);
    results->add(PMIX_GROUP_CONTEXT_ID, &context_id, PMIX_SIZE);
    Bytes data = joined(parts, sizeof(uint64_t));
    const pmix_byte_object_t object{data.data(), data.size()};
    if (!data.empty()) {
      // Or older values would be stored after these.
      host->depot.release_all();
      results->add(PMIX_GROUP_ENDPT_DATA, &object, PMIX_BYTE_OBJECT);
    }
  }
  Infos *kept = results.release();
  callback(status_of(error), kept->data(), kept->size(), context, release<Infos>, kept);
}

pmix_status_t group(pmix_group_operation_t operation, char *name, const pmix_proc_t *procs,
                    size_t count, const pmix_info_t *infos, size_t info_count,
                    pmix_info_cbfunc_t callback, void *context) {
  return upcall([&] {
    const bool constructs = operation == PMIX_GROUP_CONSTRUCT;
    Bytes part = constructs ? wire::encode(offer_context_id()) : Bytes();
    const pmix_value_t *data = Directives(infos, info_count).find(PMIX_GROUP_ENDPT_DATA);
    if (constructs && data != nullptr) part.append(data->data.bo.bytes, data->data.bo.size);
    collect(Collect{0, constructs ? Operation::group_construct : Operation::group_destruct, name,
                    members_of({procs, count}), part},
            [=, members = std::vector(procs, procs + count)](const Error &error, View parts) {
              deliver_group(error, parts, members, callback, context);
            });
  });
}

pmix_status_t direct_modex(const pmix_proc_t *proc, const pmix_info_t *infos, size_t info_count,
                           pmix_modex_cbfunc_t callback, void *context) {
  return upcall([&] {
    check_namespace(*proc);
    host->line.ask(
        wire::pmix::Modex{0, proc->rank, Directives(infos, info_count).timeout_s()},
        [=](const Error &error, View data) { deliver(error, Bytes(data), callback, context); });
  });
}

void modex_ready(pmix_status_t status, char *data, size_t size, void *context) {
  const std::unique_ptr<uint64_t> id(static_cast<uint64_t *>(context));
  const Error error{status == PMIX_SUCCESS ? MUSTER_OK : MUSTER_ERR_NOT_FOUND};
  // This fails only if the agent is gone, which the main thread is about to find too.
  catch_error([&] { host->line.send(wire::pmix::Reply{*id, error, {data, size}}); });
}

}  // namespace

void answer_modex(const wire::pmix::Modex &modex) {
  const pmix_proc_t proc = proc_of(host->nspace, modex.rank);
  auto *id = new uint64_t(modex.id);
  const pmix_status_t status = PMIx_server_dmodex_request(&proc, modex_ready, id);
  if (status != PMIX_SUCCESS) modex_ready(status, nullptr, 0, id);
}

void add_exchange_upcalls(pmix_server_module_t &module) {
  module.fence_nb = fence;
  module.connect = meet<Operation::connect>;
  module.disconnect = meet<Operation::disconnect>;
  module.group = group;
  module.direct_modex = direct_modex;
}

}  // namespace muster::pmix

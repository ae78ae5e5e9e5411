#include "proto/pmix/shared_store.hpp"

#include "util/log.hpp"

namespace muster::pmix {
namespace {

void add_if_it_fits(SharedLists &lists, Rank rank, const Record &record) {
  log_if_fails("put a value into shared memory", [&] { lists.add(rank, record); });
}

}  // namespace

// The programs of a step of one task are separate worlds, which share nothing.
std::string SharedStore::directory_for(Rank rank) {
  const core::Node::Identity &identity = node_.identity();
  if (identity.size == 1 || identity.size >= SharedFiles::kMostHeads) return {};
  std::string path;
  log_if_fails("offer PMIx values in shared memory", [&] {
    if (!std::exchange(has_tried_files_, true)) {
      std::string directory = node_.host().make_shared_directory();
      if (directory.empty()) return;
      files_.emplace(std::move(directory), namespace_of(identity.world_name()),
                     identity.entry.ranks.size());
    }
    if (files_) path = files_->link(rank, Encoding::compact);
  });
  return path;
}

void SharedStore::admit(const Greeting &client, const JobData &job, View temporary_directory) {
  if (!files_) fail(MUSTER_ERR_ARGUMENT, "PMIX_DSTORE_21_BASE_PATH names another server's store");
  files_->link(client.rank, client.encoding);
  const auto suits = [&](const SharedLists &lists) { return lists.encoding() == client.encoding; };
  if (std::any_of(lists_.begin(), lists_.end(), suits)) return;
  job_ = &job;
  describes_all_ranks_ = describes_all_ranks_ || job.describes_all_ranks_to(client);
  temporary_directory_ = temporary_directory;
  std::list<SharedLists> made;
  fill(made.emplace_back(*files_, client.encoding, node_.identity().size));
  lists_.splice(lists_.end(), made);
  store_.set_observer(*this);
}

void SharedStore::fill(SharedLists &lists) {
  const auto start = [&](const std::vector<Rank> &ranks, const auto &add_keys) {
    Packer out(lists.encoding());
    add_keys(out);
    lists.start(ranks, out.bytes());
  };
  start({SharedLists::kJob}, [&](Packer &out) {
    job_->add_all_job_keys(out);
    JobData::add_directory(out, temporary_directory_);
  });
  for (const wire::NodeEntry &node : node_.layout().roster()) {
    if (!describes_all_ranks_ && node.ranks != node_.identity().entry.ranks) {
      start(node.ranks.list(), [&](Packer &out) { job_->add_location(out, node.ranks.front()); });
      continue;
    }
    for (const Rank rank : node.ranks.list()) {
      start({rank}, [&](Packer &out) { job_->add_rank_key(out, rank, {}); });
    }
  }
  for (const auto &[rank, table] : store_.tables()) {
    for (const auto &[key, entry] : table) add_if_it_fits(lists, rank, entry.record(key));
  }
}

void SharedStore::on_value(Rank rank, const Record &record) {
  for (SharedLists &lists : lists_) add_if_it_fits(lists, rank, record);
  if (record.replaces_a_value) reclaim_room();
}

// Once half of the room holds replaced values, copying the others costs no more than those did.
void SharedStore::reclaim_room() {
  size_t wasted = 0;
  for (const SharedLists &lists : lists_) wasted += lists.wasted();
  if (wasted < std::max(limits::kMiB, files_.value().used() / 2)) return;
  // Decoding can fail, which must not leave the lists half filled.
  store_.tables();
  files_.value().try_to_replace_all([this] {
    for (SharedLists &lists : lists_) lists.clear();
    for (SharedLists &lists : lists_) fill(lists);
  });
}

}  // namespace muster::pmix

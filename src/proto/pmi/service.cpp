#include "proto/pmi/service.hpp"

#include "step/process_mapping.hpp"
#include "util/log.hpp"
#include "wire/pmi_text.hpp"

namespace muster::pmi {
namespace {

constexpr size_t kMostNodeAttributes = 65536;

}  // namespace

View Service::space_named(View name) const { return name == node_.identity().step ? View() : name; }

std::string Service::new_space(Rank rank) {
  return str_format("{}-{}-{}", node_.identity().step, rank, ++spaces_made_);
}

// A wrapping shell keeps PMI_FD open, so there only the process shows that a program has ended.
std::string Service::begin_program(Rank rank, io::Client &client) {
  for (const auto &[other, program] : std::map(programs_[rank])) {
    if (program.process == 0 && other != &client) {
      other->serve_pending();
    } else if (program.process == client.sender() || !node_.host().is_running(program.process)) {
      end_program(rank, *other);
    }
  }
  const bool is_alone = programs_[rank].empty();
  if (!is_alone && node_.identity().size > 1) {
    const Error error = core::second_program_error();
    node_.report_refusal(rank, "a PMI connection", error.message);
    throw Exception(error);
  }
  if (have_begun_.empty()) on_first_program_();
  have_begun_.add(rank);
  if (have_begun_ == node_.identity().entry.ranks) local_waits_.clear();
  return (programs_[rank][&client] = {client.sender(), is_alone ? "" : new_space(rank)}).space;
}

void Service::end_program(Rank rank, io::Client &client) {
  const auto program = programs_[rank].extract(&client);
  if (program) end_local_wait(rank);
  if (!program || program.mapped().space.empty()) return;
  // An empty key empties the space.
  log_if_fails("free a key space", [&] {
    node_.put(kWorld, rank, {{program.mapped().space, {}}, {}});
  });
}

void Service::await_local_ranks(Rank rank) {
  const RankSet &local = node_.identity().entry.ranks;
  if (have_begun_ == local || !have_begun_.contains(rank)) return;
  local_waits_[rank] =
      node_.wait_registry().add(rank, {"MPI_Init", local, local}, [](const Error &) {});
}

void Service::put(Rank rank, View space, View key, View value) {
  limits::check_key(key);
  node_.store().check_room(key.size() + value.size());
  node_.put(kWorld, rank, {{space, key}, value});
}

void Service::get(Rank rank, View space, View key, const Done &done) {
  const std::optional<View> value = node_.store().table(kWorld).table().find({space, key});
  if (!value && key == kMappingKey) return job_attribute(rank, key, done);
  if (const auto &origin = node_.identity().origin; origin && !value) {
    for (const wire::spawn::KeyValue &given : origin->order.keys) {
      if (given.key == key) return done({}, given.value);
    }
  }
  done({}, value);
}

void Service::job_attribute(Rank rank, View name, const Done &done) {
  if (name == "universeSize") return done({}, std::to_string(node_.identity().universe_size()));
  if (name != kMappingKey) return done({}, std::nullopt);
  node_.with_layout(rank, [this, done](const Error &error, const step::Layout *layout) {
    if (error) return done(error, std::nullopt);
    // One less, because clients keep the terminating NUL in a buffer of the advertised size.
    if (!mapping_) mapping_ = process_mapping(*layout, kLongestValue - 1);
    done({}, *mapping_);
  });
}

// hwloc complains of a file that it cannot open, so a client in a container is not told of it.
void Service::topology_file(Rank rank, const io::Client &client, const Done &done) {
  core::Host &host = node_.host();
  host.with_facts(
      [&host, done, process = client.process(host.task_process(rank))](const auto &facts) {
        const std::string &file = facts.topology_file;
        done({}, !file.empty() && host.sees_the_same(process, file) ? std::optional<View>(file)
                                                                    : std::nullopt);
      });
}

void Service::application_number(Rank rank, const Done &done) {
  if (const auto &origin = node_.identity().origin)
    return done({}, std::to_string(origin->order.application_of(rank)));
  if (node_.identity().entry.component_start == 0) return done({}, "0");
  node_.with_layout(rank, [this, done](const Error &error, const step::Layout *layout) {
    done(error, error ? "" : std::to_string(layout->component_of(node_.identity().id)));
  });
}

void Service::put_node_attribute(View name, View value) {
  if (node_attributes_.size() >= kMostNodeAttributes && !node_attributes_.contains(name)) {
    fail(MUSTER_ERR_LIMIT, "this node has {} attributes, which is the limit", kMostNodeAttributes);
  }
  node_attributes_[Bytes(name)] = value;
  waiters_.remove_if([&](const Waiter &waiter) {
    if (waiter.name == name) waiter.done({}, value);
    return waiter.name == name;
  });
}

void Service::node_attribute(Rank rank, View name, bool wait, const Done &done) {
  if (const auto entry = node_attributes_.find(name); entry != node_attributes_.end()) {
    return done({}, entry->second);
  }
  if (!wait) return done({}, std::nullopt);
  const auto own = std::count_if(waiters_.begin(), waiters_.end(),
                                 [&](const Waiter &waiter) { return waiter.rank == rank; });
  if (static_cast<size_t>(own) >= limits::kWaits) {
    fail(MUSTER_ERR_LIMIT, "rank {} already waits for {} node attributes", rank, limits::kWaits);
  }
  const auto waiter = waiters_.insert(waiters_.end(), {rank, Bytes(name), done});
  const wire::WaitInfo wait_info{.name = "the query for the node attribute " + quote(name),
                                 .members = node_.identity().entry.ranks,
                                 .any_one = true};
  waiter->wait_handle =
      node_.wait_registry().add(rank, wait_info, [this, waiter](const Error &error) {
        waiter->done(error, std::nullopt);
        waiters_.erase(waiter);
      });
}

void Service::name_service(Rank rank, step::Method method, View name, View port, const Done &done) {
  node_.rpc().call({method, name, port, rank},
                   [done](const Error &error, const SharedBytes &value) {
                     done(error, error ? View() : *value);
                   });
}

void Service::ring(Rank rank, View value,
                   std::function<void(const Error &, View left, View right)> done) {
  const uint32_t size = node_.identity().size;
  node_.allgather().enter(
      kWorld, rank, {wire::Operation::ring}, Bytes(value),
      [rank, size, done = std::move(done)](const exchange::RoundResult &outcome) {
        View left;
        View right;
        wire::for_each<wire::Part>(outcome.parts(), [&](wire::Part part) {
          if ((part.rank + 1) % size == rank) left = part.bytes;
          if ((rank + 1) % size == part.rank) right = part.bytes;
        });
        done(outcome.error(), left, right);
      });
}

void check_fits(View value, View forbidden) {
  if (value.size() > kLongestValue) {
    fail(MUSTER_ERR_LIMIT, "the value has {} bytes, and PMI allows {}", value.size(),
         kLongestValue);
  }
  if (value.find('\0') != View::npos || value.find_first_of(forbidden) != View::npos) {
    fail(MUSTER_ERR_UNSUPPORTED, "the value has bytes that PMI cannot carry");
  }
}

}  // namespace muster::pmi

#include "lib/client/agent_backend.hpp"

#include <cstdlib>
#include <set>

#include "lib/client/progress.hpp"
#include "util/log.hpp"

namespace muster::client {

using namespace wire::local;

namespace {

bool waits_for_other_ranks(const Request &request) {
  return std::holds_alternative<Fence>(request) || std::holds_alternative<Exchange>(request) ||
         std::holds_alternative<Split>(request) || std::holds_alternative<Fetch>(request) ||
         std::holds_alternative<Describe>(request);
}

void await_reply(int socket) {
  pollfd watched{socket, POLLIN, 0};
  for (ProgressWait progress; !progress.sleep({&watched, 1});) {
  }
}

// Guarded by fork_mutex().
std::set<AgentBackend *> &open_backends() { return per_process<std::set<AgentBackend *>>(); }

}  // namespace

class AgentBackend::Lease : muster::NonCopyable {
 public:
  explicit Lease(AgentBackend &backend) : backend_(backend) {
    if (const std::lock_guard lock(backend.mutex_); !backend.idle_.empty()) {
      held_.splice(held_.begin(), backend.idle_, backend.idle_.begin());
      return;
    }
    Reply welcome;
    held_.emplace_back(backend.contact_, Purpose::native, welcome);
  }

  ~Lease() {
    if (!held_.front().usable()) return;
    const std::lock_guard lock(backend_.mutex_);
    backend_.idle_.splice(backend_.idle_.begin(), held_);
  }

  Connection *operator->() { return &held_.front(); }

 private:
  AgentBackend &backend_;
  Connections held_;
};

AgentBackend::AgentBackend(Contact contact) : contact_(std::move(contact)) {
  Reply welcome;
  idle_.emplace_back(contact_, Purpose::native, welcome);
  set_identity(contact_.rank, wire::decode<Welcome>(welcome.answer()));
  const std::lock_guard lock(fork_mutex());
  [[maybe_unused]] static const int registered = ::on_exit(announce_exit, nullptr);
  open_backends().insert(this);
}

AgentBackend::~AgentBackend() {
  const std::lock_guard lock(fork_mutex());
  open_backends().erase(this);
}

// Before Linux 6.15 a wrapping shell can hide the exit code from the agent. A signal handler may
// have called exit(), so this waits for nothing.
void AgentBackend::announce_exit(int exit_code, void * /*unused*/) {
  const std::unique_lock all(fork_mutex(), std::try_to_lock);
  if (!all) return;
  for (AgentBackend *backend : open_backends()) {
    const std::unique_lock one(backend->mutex_, std::try_to_lock);
    if (!one || backend->idle_.empty()) continue;
    const Exiting exiting{static_cast<uint8_t>(exit_code)};
    std::ignore = catch_error([&] { backend->idle_.front().send(exiting); });
  }
}

Reply AgentBackend::call(const Request &request) {
  Lease lease(*this);
  if (!ProgressWait::is_needed() || !waits_for_other_ranks(request)) return lease->call(request);
  try {
    return lease->call(request, await_reply);
  } catch (const Exception &failure) {
    // An interrupted connection cannot be used again. Open another before it closes, because the
    // agent removes a rank from its subgroups when the rank's last connection closes.
    if (failure.code() == MUSTER_ERR_INTERRUPTED) {
      log_if_fails("open a spare connection to the agent", [this] { const Lease spare(*this); });
    }
    throw;
  }
}

void AgentBackend::put(GroupId group, const wire::Entry &entry) {
  const size_t size = entry.space.size() + entry.key.size() + entry.value.size();
  const bool confirm = (unconfirmed_ += size) >= kUnconfirmedBytes;
  const Put put{group, stamp_of(Clock::now()), confirm, entry};
  if (!confirm) return Lease(*this)->send(put);
  call(put);
  unconfirmed_ = 0;
}

}  // namespace muster::client

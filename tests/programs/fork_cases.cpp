// The cases for a rank that forks, or that calls muster as it exits.
#include <dlfcn.h>
#include <muster/nccl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "cases.hpp"

namespace cases {
namespace {

template <class Action>
void in_child(Action action) {
  const pid_t child = fork();
  if (child == 0) {
    action();
    _exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

// A forked child that keeps all that it has inherited until this object is destroyed.
class IdleChild {
 public:
  IdleChild() : pid_(fork()) {
    while (pid_ == 0) pause();
  }
  ~IdleChild() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

 private:
  pid_t pid_;
};

// Makes the handle's links and its table.
void use_everything(const Group &group) {
  group.put("key", "value");
  group.fence();
  REQUIRE(group.get("key") == "value" && sum_over(group, 1) == group.size());
  group.send(string("word"), next_rank(group));
  REQUIRE(group.recv(previous_rank(group)) == "word");
}

void expect_refused(int result) {
  REQUIRE(result == MUSTER_ERR_ARGUMENT && error_mentions("fork"));
}

void expect_all_refused(muster_t *m) {
  int word = 0;
  muster_t *group = nullptr;
  muster_request_t *request = nullptr;
  muster_address_t address{};
  ncclUniqueId id{};
  expect_refused(muster_fence(m));
  expect_refused(muster_put(m, "key", "", 0));
  expect_refused(muster_get(m, "key", nullptr, 0, nullptr));
  expect_refused(muster_publish(m, "key", "", 0));
  expect_refused(muster_fetch(m, "key", nullptr, 0, nullptr));
  expect_refused(muster_split(m, 0, 0, &group));
  expect_refused(muster_abort(m, 1, nullptr));
  expect_refused(muster_barrier(m));
  expect_refused(muster_allreduce(m, &word, &word, 1, MUSTER_INT32, MUSTER_SUM));
  expect_refused(muster_broadcast(m, &word, sizeof word, 0));
  expect_refused(muster_allgather(m, nullptr, 0, nullptr));
  expect_refused(muster_set_algorithm(m, MUSTER_RING));
  expect_refused(muster_send(m, "", 0, 0, 0));
  expect_refused(muster_irecv(m, nullptr, 0, 0, 0, &request));
  expect_refused(muster_peer_addresses(m, &word, &address));
  expect_refused(muster_nccl_unique_id(m, &id));
  REQUIRE(muster_rank(m) == -1 && muster_size(m) == -1);
  expect_refused(muster_finalize(m));
}

void inherited_handles(const Group &world) {
  std::optional<Group> subgroup = world.split(0);
  use_everything(world);
  use_everything(*subgroup);
  string word = "....";
  muster_request_t *request = nullptr;
  muster::check(muster_irecv(world.handle(), word.data(), 4, previous_rank(world), 1, &request));
  in_child([&] {
    expect_all_refused(world.handle());
    expect_all_refused(subgroup->handle());
    expect_refused(muster_wait(request, MUSTER_FOREVER, nullptr));
    expect_refused(muster_request_free(request));
    subgroup.reset();
  });
  use_everything(world);
  use_everything(*subgroup);
  world.send(string("late"), next_rank(world), 1);
  REQUIRE(muster::Request(request).wait() == 4 && word == "late");
}

// Another thread is in the library, holding its locks much of the time.
void init_in_child(const Group &world) {
  world.put("parent", "value");
  world.fence();
  if (world.rank() == 0) world.publish("parent", "value");
  world.fetch("parent");
  std::optional<Group> busy = world.split(world.rank());
  string nothing;
  const muster::Request pending = busy->irecv(nothing, 0);
  const std::jthread other([&](const std::stop_token &stop) {
    while (!stop.stop_requested()) {
      pending.wait(0ms);
      world.fetch("parent");
      muster_set_interrupt_check(nullptr, nullptr);
    }
  });
  for (int time = 0; time < 10; ++time) {
    in_child([&] {
      busy.reset();
      muster_set_interrupt_check(nullptr, nullptr);
      const Group own = Group::world();
      REQUIRE(own.get("parent") == "value" && own.fetch("parent") == "value");
      use_everything(own);
    });
  }
  world.put("parent", "another");
  world.fence();
  REQUIRE(world.get("parent") == "another");
}

// Needs two ranks. The listener, the links and the advertisement must all end with their handle.
void finalize_beside_child(const Group &world) {
  std::optional<Group> first = Group::world();
  use_everything(*first);
  const IdleChild child;
  if (world.rank() == 0) {
    // With a time limit, the wait is not reported, and so gets no verdict.
    muster_request_t *request = nullptr;
    muster::check(muster_irecv(first->handle(), nullptr, 0, 1, 0, &request));
    REQUIRE(muster_wait(request, INT32_MAX, nullptr) == MUSTER_ERR_LOST);
    muster_request_free(request);
  }
  first.reset();
  use_everything(Group::world());
}

// ---- The drop-ins, which the test puts on the library path ----

template <class... Arguments>
int pmi(const char *name, Arguments... arguments) {
  const char *file = string(name).starts_with("PMI2") ? "libpmi2.so.0" : "libpmi.so.0";
  void *library = dlopen(file, RTLD_NOW);
  REQUIRE(library != nullptr);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

template <class Init>
void fork_under_pmi(Init init, const char *fence, const char *finalize) {
  REQUIRE(init() == 0 && pmi(fence) == 0);
  in_child([&] {
    REQUIRE(pmi(fence) != 0);
    pmi(finalize);
    REQUIRE(init() == 0 && pmi(fence) == 0 && pmi(finalize) == 0);
  });
  REQUIRE(pmi(fence) == 0 && pmi(finalize) == 0);
}

void inherited_pmi(const Group & /*world*/) {
  int any = 0;
  fork_under_pmi([&] { return pmi("PMI_Init", &any); }, "PMI_Barrier", "PMI_Finalize");
  fork_under_pmi([&] { return pmi("PMI2_Init", &any, &any, &any, &any); }, "PMI2_KVS_Fence",
                 "PMI2_Finalize");
}

// By then exit() has destroyed the thread's own objects.
void errors_at_exit(const Group &) {
  static const auto fail = [] {
    REQUIRE(muster_fence(nullptr) == MUSTER_ERR_ARGUMENT && error_mentions("the handle is null"));
  };
  fail();
  std::atexit([] {
    const string filler(strlen("the handle is null"), 'x');
    fail();
    REQUIRE(filler.find_first_not_of('x') == string::npos);
  });
}

const Register fork_cases{
    {"errors-at-exit", errors_at_exit}, {"inherited-handles", inherited_handles},
    {"init-in-child", init_in_child},   {"finalize-beside-child", finalize_beside_child},
    {"inherited-pmi", inherited_pmi},
};

}  // namespace
}  // namespace cases

// libpmi.so.0: the calls of Slurm's pmi.h that concern the step. pmi_options.cpp has the rest. A
// bad argument gets the error number that Slurm's library returns for it.
#include "lib/compat/current.hpp"
#include "lib/compat/pmi/spaces.hpp"
#include "wire/pmi_text.hpp"

using namespace muster;
using namespace muster::compat;
using pmi::kLongestSpace;
using pmi::kLongestValue;

namespace {

// Slurm's library allows longer keys than its wire protocols do.
constexpr size_t kLongestKey = 256;
constexpr size_t kIdBuffer = 16;
// PMI_Lookup_name is not told the size of its buffer. MPICH's is MPI_MAX_PORT_NAME.
constexpr int kPortBuffer = 256;

struct State {
  World world;
  Spaces spaces{world};
};

Current<State> &current() { return Current<State>::instance(); }
std::shared_ptr<State> state(Code otherwise = kFail) { return current().get(otherwise); }

template <class Action>
int call(Action &&action) {
  return guarded<kFail>(action);
}

template <class Get>
int answer(int *result, Get get) {
  return call([&] {
    int &place = need(result);
    place = static_cast<int>(get());
  });
}

View space_name(const char *name) { return text_of(name, kLongestSpace, kBadSpace); }
View service_text(const char *text) { return text_of(text, kLongestValue, kBadArgument); }

int iterate(const char *name, bool restart, Spaces::Buffer key, Spaces::Buffer value) {
  return call([&] {
    const View space = space_name(name);
    need(key.data, kBadKey);
    need(value.data, kBadValue);
    // A loop that looks only for the empty key must end on an error too.
    if (key.capacity > 0) *key.data = '\0';
    if (value.capacity > 0) *value.data = '\0';
    state(kBadSpace)->spaces.next(space, restart, key, value);
  });
}

}  // namespace

extern "C" {

int PMI_Init(int *spawned) {
  return call([&] {
    need(spawned) = 0;
    current().open();
  });
}

int PMI_Initialized(int *initialized) {
  return answer(initialized, [] { return current().find() != nullptr; });
}

int PMI_Finalize(void) {
  return call([] {
    if (const auto last = current().take()) last->world.group().release();
  });
}

int PMI_Abort(int exit_code, const char *message) {
  return call([&] {
    const auto open = current().find();
    abort_and_exit(open ? &open->world : nullptr, exit_code, message);
  });
}

int PMI_Get_rank(int *rank) {
  return answer(rank, [] { return state()->world.rank(); });
}

int PMI_Get_size(int *size) {
  return answer(size, [] { return state()->world.size(); });
}

int PMI_Get_universe_size(int *size) { return PMI_Get_size(size); }

int PMI_Get_appnum(int *number) {
  return answer(number, [] { return state()->world.services().application_number(); });
}

int PMI_Get_id_length_max(int *length) {
  return answer(length, [] {
    const auto open = current().find();
    return std::max(kIdBuffer, open ? open->world.step().size() + 1 : 0);
  });
}

int PMI_Get_id(char *id, int length) {
  return call([&] {
    require(length >= static_cast<int>(kIdBuffer), kBadLength);
    need(id);
    return copy_out(state()->world.step(), id, length);
  });
}

int PMI_Get_kvs_domain_id(char *id, int length) { return PMI_Get_id(id, length); }

int PMI_Get_clique_size(int *size) {
  return answer(size, [] { return state()->world.local_ranks().size(); });
}

int PMI_Get_clique_ranks(int *ranks, int length) {
  return call([&] {
    need(ranks);
    const std::vector<Rank> local = state()->world.local_ranks().list();
    require(length >= std::ssize(local), kBadLength);
    std::copy(local.begin(), local.end(), ranks);
  });
}

int PMI_Barrier(void) {
  return call([] { state()->spaces.barrier(); });
}

int PMI_KVS_Get_name_length_max(int *length) {
  return answer(length, [] { return kLongestSpace; });
}

int PMI_KVS_Get_key_length_max(int *length) {
  return answer(length, [] { return kLongestKey; });
}

int PMI_KVS_Get_value_length_max(int *length) {
  return answer(length, [] { return kLongestValue; });
}

int PMI_KVS_Get_my_name(char *name, int length) {
  return call([&] {
    need(name);
    return copy_out(state()->world.step(), name, length);
  });
}

int PMI_KVS_Create(char *name, int length) {
  return call([&] {
    need(name);
    return copy_out(state()->spaces.create(), name, length);
  });
}

int PMI_KVS_Destroy(const char *name) {
  return call(
      [&] { state(kBadArgument)->spaces.destroy(text_of(name, kLongestSpace, kBadArgument)); });
}

int PMI_KVS_Put(const char *name, const char *key, const char *value) {
  return call([&] {
    const View space = space_name(name);
    const View key_text = text_of(key, kLongestKey, kBadKey);
    const View value_text = text_of(value, kLongestValue, kBadValue);
    require(!key_text.empty(), kBadKey);
    state(kBadSpace)->spaces.put(space, key_text, value_text);
  });
}

// There is nothing to commit: each put has already gone to the agent.
int PMI_KVS_Commit(const char *name) {
  return call([&] {
    text_of(name, kLongestSpace, kBadArgument);
    state();
  });
}

int PMI_KVS_Get(const char *name, const char *key, char *value, int length) {
  return call([&] {
    const View space = space_name(name);
    const View key_text = text_of(key, kLongestKey, kBadKey);
    need(value, kBadValue);
    return state(kBadSpace)->spaces.get(space, key_text, {value, length});
  });
}

int PMI_KVS_Iter_first(const char *name, char *key, int key_length, char *value, int length) {
  return iterate(name, true, {key, key_length}, {value, length});
}

int PMI_KVS_Iter_next(const char *name, char *key, int key_length, char *value, int length) {
  return iterate(name, false, {key, key_length}, {value, length});
}

int PMI_Publish_name(const char *name, const char *port) {
  return call([&] {
    const View service = service_text(name);
    const View text = text_of(port, kPortBuffer - 1, kBadArgument);
    state()->world.services().publish_name(service, text);
  });
}

int PMI_Lookup_name(const char *name, char *port) {
  return call([&] {
    const View service = service_text(name);
    need(port);
    return copy_out(state()->world.services().lookup_name(service), port, kPortBuffer);
  });
}

int PMI_Unpublish_name(const char *name) {
  return call([&] {
    const View service = service_text(name);
    state()->world.services().unpublish_name(service);
  });
}

int PMI_Spawn_multiple(int /*count*/, const char **commands, const char *** /*arguments*/,
                       const int * /*most_processes*/, const int * /*info_sizes*/,
                       const void * /*infos*/, int /*preput_size*/, const void * /*preputs*/,
                       int * /*errors*/) {
  return call([&] {
    need(commands);
    fail_unsupported("PMI_Spawn_multiple");
  });
}

}  // extern "C"

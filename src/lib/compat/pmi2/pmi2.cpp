// libpmi2.so.0: the calls of Slurm's pmi2.h. Where Slurm's library would cut a string to fit the
// caller's buffer, this one fails.
#include "lib/compat/current.hpp"
#include "lib/compat/pmi2/local_attributes.hpp"
#include "lib/compat/world.hpp"
#include "wire/pmi_text.hpp"

using namespace muster;
using namespace muster::compat;
using pmi::kLongestKey;
using pmi::kLongestValue;

namespace {

Current<World> &current() { return Current<World>::instance(); }
std::shared_ptr<World> world() { return current().get(kNotInitialized); }

template <class Action>
int call(Action &&action) {
  return guarded<kOther>(action);
}

View key_of(const char *key) {
  require(need(key, kBadKey) != '\0', kBadKey);
  return text_of(key, kLongestKey, kBadKeyLength);
}

View value_of(const char *value) {
  return text_of(&need(value, kBadValue), kLongestValue, kBadValueLength);
}

View service_name(const char *name) { return text_of(name, kLongestValue, kBadArgument); }

std::optional<Bytes> job_attribute(const char *name) {
  const auto open = world();
  if (auto local = local_job_attribute(key_of(name))) return local;
  return open->services().job_attribute(name);
}

std::optional<Bytes> node_attribute(const char *name, bool wait) {
  return world()->services().node_attribute(key_of(name), wait);
}

template <class Find>
int text_attribute(char *value, int capacity, int *found, Find find) {
  return call([&] {
    need(value);
    need(found) = 0;
    const std::optional<Bytes> text = find();
    if (!text) return kSuccess;
    *found = 1;
    return copy_out(*text, value, capacity);
  });
}

// An array is an attribute of the form "1,2,3".
template <class Find>
int array_attribute(int *array, int capacity, int *size, int *found, Find find) {
  return call([&] {
    need(array);
    need(size);
    need(found) = 0;
    const std::optional<Bytes> text = find();
    if (!text) return;
    *found = 1;
    std::vector<int> numbers;
    for (const View piece : split(*text, ",")) {
      const auto number = parse_number<int>(trim(piece));
      require(number.has_value(), kOther);
      numbers.push_back(*number);
    }
    require(!numbers.empty(), kOther);
    require(std::ssize(numbers) <= capacity, kBadLength);
    std::copy(numbers.begin(), numbers.end(), array);
    *size = static_cast<int>(numbers.size());
  });
}

}  // namespace

extern "C" {

int PMI2_Init(int *spawned, int *size, int *rank, int *application_number) {
  return call([&] {
    for (int *result : {spawned, size, rank, application_number}) need(result);
    current().open();
    const auto open = world();
    *spawned = 0;
    *size = open->size();
    *rank = open->rank();
    *application_number = open->services().application_number();
  });
}

int PMI2_Initialized(void) {
  return call([] { world(); }) == kSuccess ? 1 : 0;
}

int PMI2_Finalize(void) {
  return call([] {
    if (const auto last = current().take()) last->group().release();
  });
}

// As in Slurm, the flag is the exit code too.
int PMI2_Abort(int whole_step, const char *message) {
  return call([&] {
    abort_and_exit(whole_step != 0 ? current().find().get() : nullptr, whole_step, message);
  });
}

int PMI2_Job_GetId(char *id, int capacity) {
  return call([&] { return copy_out(world()->step(), &need(id), capacity); });
}

int PMI2_Job_GetRank(int *rank) {
  return call([&] { need(rank) = world()->rank(); });
}

// Slurm's library gives the step's size here, not the node's.
int PMI2_Info_GetSize(int *size) {
  return call([&] { need(size) = world()->size(); });
}

int PMI2_KVS_Put(const char *key, const char *value) {
  return call([&] { world()->group().put({{}, key_of(key)}, value_of(value)); });
}

int PMI2_KVS_Fence(void) {
  return call([] { world()->group().fence(); });
}

// Slurm ignores `job` and `source`, so programs pass arbitrary values for them.
int PMI2_KVS_Get(const char * /*job*/, int /*source*/, const char *key, char *value, int capacity,
                 int *length) {
  return call([&] {
    need(value);
    need(length);
    return world()->get({{}, key_of(key)}, kOther, [&](View found) {
      const auto size = static_cast<int>(found.size());
      *length = fits(found, capacity) ? size : -size;
      return copy_out(found, value, capacity);
    });
  });
}

int PMI2_Info_PutNodeAttr(const char *name, const char *value) {
  return call([&] { world()->services().put_node_attribute(key_of(name), value_of(value)); });
}

int PMI2_Info_GetNodeAttr(const char *name, char *value, int capacity, int *found, int wait) {
  return text_attribute(value, capacity, found, [&] { return node_attribute(name, wait != 0); });
}

int PMI2_Info_GetNodeAttrIntArray(const char *name, int *array, int capacity, int *size,
                                  int *found) {
  return array_attribute(array, capacity, size, found, [&] { return node_attribute(name, false); });
}

int PMI2_Info_GetJobAttr(const char *name, char *value, int capacity, int *found) {
  return text_attribute(value, capacity, found, [&] { return job_attribute(name); });
}

int PMI2_Info_GetJobAttrIntArray(const char *name, int *array, int capacity, int *size,
                                 int *found) {
  return array_attribute(array, capacity, size, found, [&] { return job_attribute(name); });
}

int PMIX_Ring(const char *value, int *rank, int *size, char *left, char *right, int capacity) {
  return call([&] {
    need(left);
    need(right);
    const auto open = world();
    need(rank) = open->rank();
    need(size) = open->size();
    const Services::Neighbours neighbours = open->services().ring(value_of(value));
    const Code code = copy_out(neighbours.left, left, capacity);
    return code != kSuccess ? code : copy_out(neighbours.right, right, capacity);
  });
}

int PMI2_Nameserv_publish(const char *name, const void * /*info*/, const char *port) {
  return call([&] { world()->services().publish_name(service_name(name), value_of(port)); });
}

int PMI2_Nameserv_lookup(const char *name, const void * /*info*/, char *port, int capacity) {
  return call([&] {
    need(port);
    return copy_out(world()->services().lookup_name(service_name(name)), port, capacity);
  });
}

int PMI2_Nameserv_unpublish(const char *name, const void * /*info*/) {
  return call([&] { world()->services().unpublish_name(service_name(name)); });
}

int PMI2_Job_Spawn(int /*count*/, const char ** /*commands*/, int * /*argument_counts*/,
                   const char *** /*arguments*/, const int * /*most_processes*/,
                   const int * /*info_sizes*/, const void * /*infos*/, int /*preput_size*/,
                   const void * /*preputs*/, char * /*job*/, int /*job_capacity*/,
                   int * /*errors*/) {
  return call([] { fail_unsupported("PMI2_Job_Spawn"); });
}

int PMI2_Job_Connect(const char * /*job*/, void * /*connection*/) {
  return call([] { fail_unsupported("PMI2_Job_Connect"); });
}

int PMI2_Job_Disconnect(const char * /*job*/) {
  return call([] { fail_unsupported("PMI2_Job_Disconnect"); });
}

}  // extern "C"

// Services for a world of one, which has no agent to ask.
#include <map>
#include <mutex>

#include "lib/compat/services.hpp"

namespace muster::compat {
namespace {

class SingletonServices : public Services {
 public:
  int application_number() override { return 0; }

  std::optional<Bytes> job_attribute(View name) override {
    if (name == "universeSize") return "1";
    if (name == kMappingKey) return "(vector,(0,1,1))";
    return std::nullopt;
  }

  void put_node_attribute(View name, View value) override {
    const std::lock_guard lock(mutex_);
    attributes_[Bytes(name)] = value;
  }

  std::optional<Bytes> node_attribute(View name, bool wait) override {
    const std::lock_guard lock(mutex_);
    if (const auto entry = attributes_.find(name); entry != attributes_.end()) return entry->second;
    if (wait) fail(MUSTER_ERR_NOT_FOUND, "there is no other rank to put {}", quote(name));
    return std::nullopt;
  }

  Neighbours ring(View value) override { return {Bytes(value), Bytes(value)}; }

  void publish_name(View name, View port) override {
    const std::lock_guard lock(mutex_);
    if (!ports_.emplace(name, port).second) {
      fail(MUSTER_ERR_EXISTS, "the name {} is already published", quote(name));
    }
  }

  Bytes lookup_name(View name) override {
    const std::lock_guard lock(mutex_);
    return published(name)->second;
  }

  void unpublish_name(View name) override {
    const std::lock_guard lock(mutex_);
    ports_.erase(published(name));
  }

 private:
  using Values = std::map<Bytes, Bytes, std::less<>>;

  Values::iterator published(View name) {
    const auto entry = ports_.find(name);
    if (entry == ports_.end()) fail(MUSTER_ERR_NOT_FOUND, "{} is not published", quote(name));
    return entry;
  }

  std::mutex mutex_;
  Values attributes_;
  Values ports_;
};

}  // namespace

std::unique_ptr<Services> singleton_services() { return std::make_unique<SingletonServices>(); }

}  // namespace muster::compat

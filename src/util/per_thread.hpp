// A thread's own object that stays usable in exit handlers. exit() destroys a plain thread_local
// before it runs those.
#pragma once

#include <utility>

namespace muster {

// `Tag` tells apart objects of one type. One that is used after its destruction is made anew.
template <class T, class Tag = T>
T &per_thread() {
  thread_local T *object = nullptr;
  thread_local bool has_owner = false;
  struct Owner {
    ~Owner() { delete std::exchange(object, nullptr); }
  };
  if (!std::exchange(has_owner, true)) thread_local const Owner owner;
  if (object == nullptr) object = new T();
  return *object;
}

}  // namespace muster

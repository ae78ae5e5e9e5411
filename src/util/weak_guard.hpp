// For callbacks that may be called after the object which made them is gone.
#pragma once

#include <memory>

#include "util/types.hpp"

namespace muster {

class WeakGuard : NonCopyable {
 public:
  // Wraps `callback` so that it does nothing once this WeakGuard has been destroyed.
  template <class Callback>
  auto wrap(Callback callback) const {
    return [alive = std::weak_ptr(alive_), callback = std::move(callback)](auto &&...arguments) {
      if (!alive.expired()) callback(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<bool> alive_ = std::make_shared<bool>(true);
};

}  // namespace muster

// A rank's mapping of a group's table. It is renewed when the agent moves the table to a new file.
#pragma once

#include <shared_mutex>

#include "lib/client/backend.hpp"
#include "table/table.hpp"

namespace muster::client {

class SharedTable : NonCopyable {
 public:
  SharedTable(Backend &backend, GroupId group) : backend_(backend), group_(group) {}

  // Maps the current table, unless that is already mapped. A fence calls this, so that a get makes
  // no system call.
  void refresh();

  // Calls `use` with the current table. Views into the table are valid until `use` returns.
  template <class Use>
  auto read(Use &&use) {
    for (;; refresh()) {
      const std::shared_lock lock(mutex_);
      if (is_current()) return use(*table_);
    }
  }

 private:
  bool is_current() const { return table_ && !table_->superseded(); }

  Backend &backend_;
  GroupId group_;
  std::shared_mutex mutex_;
  std::optional<table::Table> table_;
};

}  // namespace muster::client

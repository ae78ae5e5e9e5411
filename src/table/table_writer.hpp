// Writes the table that table.hpp describes. Not thread-safe.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "table/table.hpp"
#include "util/limits.hpp"

namespace muster::table {

class TableWriter {
 public:
  explicit TableWriter(size_t limit = limits::kStore);

  // Applies the records in order. A record with an empty name deletes all keys of its key space.
  // Throws, having stored nothing, if the live data would exceed the limit. Calls `progress`
  // after every few megabytes, with the last record that it has stored.
  void apply(std::span<const Record> records,
             const std::function<void(const Record &)> &progress = {});

  const Table &table() const { return file_.table; }

  // All records that have not been overwritten, in the order of their writing.
  std::vector<Record> records() const;

  // A descriptor through which the table can be mapped, but not written.
  Fd open_read_only() const;

  // Bytes of records written to the current file, overwritten ones included.
  size_t used() const { return file_.end - file_.records_at; }

 private:
  struct File {
    File(size_t slot_count, size_t record_bytes);
    void prepare(size_t more_bytes);
    void store(std::span<const Record> records);
    void store(const Record &record, uint64_t hash);

    Fd fd;
    Table table;
    size_t records_at;
    size_t end;
    size_t prepared = 0;
    size_t count = 0;
    size_t live = 0;
  };

  void check_limit(std::span<const Record> records, size_t bytes) const;
  void rebuild(size_t more_records, size_t more_bytes, std::optional<View> without_space);

  size_t limit_;
  File file_;
};

}  // namespace muster::table

#include "table/table_writer.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <map>

#include "util/bytes.hpp"
#include "util/memory.hpp"

namespace muster::table {
namespace {

// A page costs memory only once it is written. So spare room for records is cheap, while spare
// slots, which are written at random, are not.
constexpr size_t kFewestSlots = 4096;
constexpr size_t kLeastRoom = 4 * limits::kMiB;
// Less overwritten data than this is not worth a new file.
constexpr size_t kGarbageAllowed = 128 * limits::kKiB;

size_t end_of_slots(size_t slot_count) { return layout::kSlotsAt + slot_count * sizeof(uint64_t); }

// With as much spare room as `ulimit -f` allows.
size_t file_size(size_t slot_count, size_t record_bytes) {
  const size_t slots = end_of_slots(slot_count);
  const size_t roomy = slots + std::max(record_bytes + record_bytes / 2, kLeastRoom);
  return std::max(std::min(roomy, largest_file()), slots + record_bytes);
}

Mapping map_with_header(const Fd &file, uint64_t slot_count) {
  Mapping mapping(file, Mapping::Access::write);
  const layout::Header header{little_endian(layout::kMagic), little_endian(layout::kVersion),
                              little_endian(slot_count), 0};
  std::memcpy(mapping.data(), &header, sizeof header);
  return mapping;
}

void publish_word(const Table &table, size_t offset, uint64_t value) {
  auto *word = reinterpret_cast<uint64_t *>(table.mapping().data() + offset);
  __atomic_store_n(word, little_endian(value), __ATOMIC_RELEASE);
}

}  // namespace

TableWriter::File::File(size_t slot_count, size_t record_bytes)
    : fd(memory_file("muster-table", file_size(slot_count, record_bytes))),
      table(map_with_header(fd, slot_count)),
      records_at(end_of_slots(slot_count)),
      end(records_at) {}

// A reader's page fault maps the 64 KiB around the address, but only pages that already exist.
// Populating the file in such blocks saves every rank most of its faults. Kernels before 5.14
// reject the madvise(), which is harmless.
void TableWriter::File::prepare(size_t more_bytes) {
  constexpr size_t kBlock = 64 * limits::kKiB;
  constexpr int kPopulateWrite = 23;
  const size_t wanted =
      std::min((end + more_bytes + kBlock) / kBlock * kBlock, table.mapping().size());
  if (wanted <= prepared) return;
  ::madvise(table.mapping().data() + prepared, wanted - prepared, kPopulateWrite);
  prepared = wanted;
}

// A key's slot is rarely in the processor's cache, so the slots of a batch of keys are prefetched.
void TableWriter::File::store(std::span<const Record> records) {
  std::array<uint64_t, 32> hashes{};
  while (!records.empty()) {
    const size_t batch = std::min(records.size(), hashes.size());
    for (size_t i = 0; i < batch; ++i) {
      hashes[i] = layout::hash(records[i].key);
      __builtin_prefetch(table.mapping().data() +
                         end_of_slots(hashes[i] & (table.slot_count() - 1)));
    }
    for (size_t i = 0; i < batch; ++i) store(records[i], hashes[i]);
    records = records.subspan(batch);
  }
}

void TableWriter::File::store(const Record &record, uint64_t hash) {
  const Table::Place place = table.search(record.key, hash);
  if (place.record && place.record->value == record.value) return;

  const uint64_t offset = end;
  const auto write = [&](View bytes) {
    end += bytes.copy(table.mapping().data() + end, bytes.size());
  };
  write(bytes_of(little_endian(static_cast<uint32_t>(record.value.size()))));
  write(bytes_of(little_endian(static_cast<uint16_t>(record.key.space.size()))));
  write(bytes_of(little_endian(static_cast<uint16_t>(record.key.name.size()))));
  write(record.key.space);
  write(record.key.name);
  write(record.value);
  publish_word(table, end_of_slots(place.slot), (hash & ~layout::kOffsetMask) | offset);

  live += layout::size_of(record);
  if (place.record) {
    live -= layout::size_of(*place.record);
  } else {
    ++count;
  }
}

TableWriter::TableWriter(size_t limit) : limit_(limit), file_(kFewestSlots, 0) {}

void TableWriter::apply(std::span<const Record> records,
                        const std::function<void(const Record &)> &progress) {
  size_t bytes = 0;
  for (const Record &record : records) bytes += layout::size_of(record);
  check_limit(records, bytes);

  const bool fits = file_.end + bytes <= file_.table.mapping().size() &&
                    2 * (file_.count + records.size()) <= file_.table.slot_count();
  const bool wasteful = used() - file_.live > std::max(file_.live / 2, kGarbageAllowed);
  if (!fits || wasteful) rebuild(records.size(), bytes, std::nullopt);

  while (!records.empty()) {
    size_t count = 0;
    size_t size = 0;
    while (count < records.size() && size < kCopyStep && !records[count].key.name.empty())
      size += layout::size_of(records[count++]);
    if (count > 0) {
      file_.prepare(size);
      file_.store(records.first(count));
      if (progress) progress(records[count - 1]);
    } else if (const View space = records[count++].key.space;
               file_.table.next_in(space, 0).record) {
      rebuild(records.size(), bytes, space);
    }
    records = records.subspan(count);
  }
}

std::vector<Record> TableWriter::records() const {
  const bool has_garbage = used() > file_.live;
  std::vector<Record> live;
  live.reserve(file_.count);
  for (size_t offset = file_.records_at; offset < file_.end;) {
    const Record record = file_.table.record_at(offset);
    offset += layout::size_of(record);
    if (!has_garbage || file_.table.find(record.key).value().data() == record.value.data())
      live.push_back(record);
  }
  return live;
}

// Every node holds the same keys, so a fence that exceeds the limit fails on all nodes.
void TableWriter::check_limit(std::span<const Record> records, size_t bytes) const {
  if (file_.live + bytes <= limit_) return;
  std::map<View, std::map<View, size_t>> sizes;
  const auto count = [&](const Record &record) {
    if (record.key.name.empty()) return sizes[record.key.space].clear();
    sizes[record.key.space][record.key.name] = layout::size_of(record);
  };
  for (const Record &record : this->records()) count(record);
  for (const Record &record : records) count(record);
  size_t live = 0;
  for (const auto &[space, names] : sizes) {
    for (const auto &[name, size] : names) live += size;
  }
  if (live > limit_) {
    fail(MUSTER_ERR_LIMIT,
         "the fence would grow the store to {} bytes, over the limit of {}; its puts were dropped",
         live, limit_);
  }
}

void TableWriter::rebuild(size_t more_records, size_t more_bytes,
                          std::optional<View> without_space) {
  const size_t needed = file_.live + more_bytes;
  File fresh(std::max(std::bit_ceil(4 * (file_.count + more_records)), kFewestSlots), needed);
  std::vector<Record> kept = records();
  std::erase_if(kept, [&](const Record &record) { return record.key.space == without_space; });
  fresh.prepare(file_.live);
  fresh.store(kept);
  std::swap(file_, fresh);
  publish_word(fresh.table, offsetof(layout::Header, superseded), 1);
}

Fd TableWriter::open_read_only() const {
  const std::string path = str_format("/proc/self/fd/{}", file_.fd.get());
  return Fd::checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "share the table");
}

}  // namespace muster::table

#include "exchange/runs.hpp"

#include <utility>

#include "util/memory.hpp"

namespace muster::exchange {

void Runs::add_parts(const SharedBytes &parts) {
  std::optional<Rank> next;
  for (Reader in(*parts); !in.done();) {
    const char *start = in.rest().data();
    const Rank rank = wire::take<wire::Part>(in).rank;
    if (rank != next) entries_.push_back({{rank, 0, View(start, start)}, parts});
    View &bytes = entries_.back().run.bytes;
    bytes = {bytes.data(), in.rest().data()};
    next = rank + 1;
  }
  size_ += parts->size();
}

void Runs::add_runs(const SharedBytes &runs) {
  wire::for_each<Run>(*runs, [&](const Run &run) {
    entries_.push_back({run, runs});
    size_ += run.bytes.size();
  });
}

void Runs::cut(size_t most, const std::function<void(Bytes)> &visit) const {
  Bytes sequence;
  size_t room = most;
  for (const Entry &entry : entries_) {
    for (Run rest = entry.run; !rest.bytes.empty();) {
      const View piece = rest.bytes.substr(0, room);
      wire::append(sequence, Run{rest.first, rest.offset, piece});
      rest.offset += piece.size();
      rest.bytes.remove_prefix(piece.size());
      room -= piece.size();
      if (room > 0) continue;
      visit(std::exchange(sequence, {}));
      room = most;
    }
  }
  if (!sequence.empty()) visit(std::move(sequence));
}

Bytes Runs::take_in_order() {
  std::sort(entries_.begin(), entries_.end(), [](const Entry &a, const Entry &b) {
    return std::tie(a.run.first, a.run.offset) < std::tie(b.run.first, b.run.offset);
  });
  const bool is_large = size_ >= kLargeData;
  HeapTrimmer trimmer(size_);
  Bytes parts;
  parts.reserve(std::exchange(size_, 0));
  for (Entry &entry : std::exchange(entries_, {})) {
    for (size_t at = 0; at < entry.run.bytes.size(); at += kCopyStep) {
      trimmer.copied(parts.size());
      const View piece = entry.run.bytes.substr(at, kCopyStep);
      parts += piece;
      if (is_large && entry.owner.use_count() == 1) discard_pages(piece);
    }
    entry.owner.reset();
  }
  return parts;
}

}  // namespace muster::exchange

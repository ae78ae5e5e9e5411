#include "lib/comm/queues.hpp"

#include "util/limits.hpp"

namespace muster::comm {
namespace {

using wire::peer::Envelope;

constexpr size_t kDeviceChunk = limits::kMiB;

Error cut_short(const Transfer &transfer) {
  return {MUSTER_ERR_LOST,
          str_format("an earlier message {} rank {} was withdrawn half-way",
                     transfer.way == Transfer::Way::send ? "to" : "from", transfer.peer)};
}

}  // namespace

void Mailbox::attach(std::unique_ptr<Link> link) {
  if (!broken_) link_ = std::move(link);
  ++moves_;
}

void Mailbox::abandon(const Error &verdict) {
  broken_ = verdict;
  has_verdict_ = true;
  fail(verdict);
}

void Mailbox::fail(const Error &error) {
  if (!broken_) broken_ = error;
  link_.reset();
  for (Transfer *transfer : std::exchange(queue_, {})) transfer->end(error);
}

// ---- Outbox ----

void Outbox::post(Transfer &transfer) {
  transfer.size = transfer.capacity;
  if (broken_) return transfer.end(broken_);
  queue_.push_back(&transfer);
}

void Outbox::withdraw(Transfer &transfer) {
  if (&transfer == queue_.front()) {
    if (envelope_sent_ > 0) return abandon(cut_short(transfer));
    source_.reset();
  }
  queue_.remove(&transfer);
}

void Outbox::fail(const Error &error) {
  source_.reset();
  Mailbox::fail(error);
}

bool Outbox::advance() {
  return link_ && is_busy() && try_to([this] { return write_some(); });
}

bool Outbox::write_some() {
  Transfer &transfer = *queue_.front();
  if (!source_) source_.emplace(transfer.data, transfer.size, kDeviceChunk, GpuWork::awaited);
  const auto envelope = Envelope{static_cast<uint64_t>(transfer.tag), transfer.size}.encode();
  const View head = envelope.bytes().substr(envelope_sent_);
  const size_t size = link_->write(head, source_->next());
  envelope_sent_ += std::min(size, head.size());
  if (size < head.size()) return size > 0;
  source_->advance(size - head.size());
  if (source_->done()) {
    source_.reset();
    envelope_sent_ = 0;
    queue_.pop_front();
    transfer.end();
  }
  return size > 0;
}

// ---- Inbox ----

// If not, the transfer ends, and the message stays.
bool Inbox::fits(Transfer &transfer, const Envelope &envelope) {
  transfer.size = envelope.size;
  if (transfer.size <= transfer.capacity) return true;
  transfer.end(
      {MUSTER_ERR_TOO_SMALL,
       str_format("the message from rank {} with tag {} has {}, but the buffer holds {}",
                  transfer.peer, transfer.tag, counted(transfer.size, "byte"), transfer.capacity)});
  return false;
}

void Inbox::post(Transfer &transfer) {
  const auto message = std::find_if(set_aside_.begin(), set_aside_.end(), [&](const Message &one) {
    return one.envelope.tag == static_cast<uint64_t>(transfer.tag);
  });
  if (message != set_aside_.end()) {
    if (fits(transfer, message->envelope)) claim(transfer, message);
  } else if (broken_) {
    transfer.end(broken_);
  } else {
    queue_.push_back(&transfer);
  }
}

// What has yet to arrive of the message goes straight to the transfer.
void Inbox::claim(Transfer &transfer, std::list<Message>::iterator message) {
  const bool arriving = sink_ && taker_ == nullptr && std::next(message) == set_aside_.end();
  Sink sink(transfer.data, transfer.size, kDeviceChunk, GpuWork::awaited);
  sink.write({message->bytes.get(), arriving ? sink_->position() : transfer.size});
  if (arriving) {
    queue_.push_back(&transfer);
    taker_ = &transfer;
    sink_ = std::move(sink);
  } else {
    transfer.end();
  }
  set_aside_.erase(message);
}

void Inbox::withdraw(Transfer &transfer) {
  if (&transfer == taker_) {
    if (sink_->position() > 0) return abandon(cut_short(transfer));
    taker_ = nullptr;
    sink_.reset();
  }
  queue_.remove(&transfer);
}

// Whole messages that were set aside can still be had.
void Inbox::fail(const Error &error) {
  if (sink_ && taker_ == nullptr) set_aside_.pop_back();
  sink_.reset();
  taker_ = nullptr;
  Mailbox::fail(error);
}

bool Inbox::advance(bool drain) {
  if (!link_ || (queue_.empty() && !drain)) return false;
  return try_to([&] {
    if (sink_) return read_some();
    if (!envelope_ && !read_envelope()) return false;
    find_place(drain);
    if (sink_) read_some();
    return true;
  });
}

bool Inbox::read_envelope() {
  constexpr size_t kSize = Envelope::Encoded::kSize;
  const View head = link_->peek(kSize, kSize);
  if (head.empty()) return false;
  envelope_ = Envelope::decode(Envelope::Encoded(head));
  link_->consume(kSize);
  return true;
}

void Inbox::find_place(bool drain) {
  for (auto next = queue_.begin(); next != queue_.end();) {
    Transfer &transfer = **next;
    if (static_cast<uint64_t>(transfer.tag) != envelope_->tag) {
      ++next;
    } else if (!fits(transfer, *envelope_)) {
      next = queue_.erase(next);
    } else {
      sink_.emplace(transfer.data, transfer.size, kDeviceChunk, GpuWork::awaited);
      taker_ = &transfer;
      return;
    }
  }
  if (queue_.empty() && !drain) return;
  set_aside_.push_back({*envelope_, std::make_unique_for_overwrite<char[]>(envelope_->size)});
  sink_.emplace(set_aside_.back().bytes.get(), envelope_->size, kDeviceChunk);
}

bool Inbox::read_some() {
  const size_t size = sink_->done() ? 0 : link_->read(sink_->next());
  sink_->advance(size);
  if (!sink_->done()) return size > 0;
  sink_.reset();
  envelope_.reset();
  if (Transfer *transfer = std::exchange(taker_, nullptr)) {
    queue_.erase(std::find(queue_.begin(), queue_.end(), transfer));
    transfer->end();
  }
  return true;
}

}  // namespace muster::comm

#include "lib/comm/queues.hpp"

#include "util/limits.hpp"

namespace muster::comm {
namespace {

using wire::peer::Envelope;

constexpr size_t kDeviceChunk = limits::kMiB;

Error withdrawn_error(const Transfer &transfer) {
  return {
      MUSTER_ERR_LOST,
      str_format("an earlier message {} rank {} was withdrawn half-way",
                 transfer.direction == Transfer::Direction::send ? "to" : "from", transfer.peer)};
}

}  // namespace

void TransferQueue::attach(std::unique_ptr<Link> link) {
  if (!broken_) link_ = std::move(link);
  ++progress_count_;
}

void TransferQueue::fail_finally(const Error &verdict) {
  broken_ = verdict;
  has_verdict_ = true;
  fail(verdict);
}

void TransferQueue::fail(const Error &error) {
  if (!broken_) broken_ = error;
  link_.reset();
  for (const auto &[place, transfer] : std::exchange(queue_, {})) transfer->end(error);
}

void TransferQueue::enqueue(Transfer &transfer) {
  transfer.place = {transfer.direction == Transfer::Direction::recv ? transfer.tag : 0,
                    ++posted_count_};
  queue_.emplace(transfer.place, &transfer);
}

// ---- SendQueue ----

void SendQueue::post(Transfer &transfer) {
  transfer.size = transfer.capacity;
  if (broken_) return transfer.end(broken_);
  enqueue(transfer);
}

void SendQueue::withdraw(Transfer &transfer) {
  if (&transfer == queue_.begin()->second) {
    if (envelope_sent_ > 0) return fail_finally(withdrawn_error(transfer));
    source_.reset();
  }
  queue_.erase(transfer.place);
}

void SendQueue::fail(const Error &error) {
  source_.reset();
  TransferQueue::fail(error);
}

bool SendQueue::advance() {
  return link_ && is_busy() && run_or_fail([this] { return write_some(); });
}

bool SendQueue::write_some() {
  Transfer &transfer = *queue_.begin()->second;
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
    queue_.erase(queue_.begin());
    transfer.end();
  }
  return size > 0;
}

// ---- RecvQueue ----

// Whether the message fits the recv's buffer. If not, the recv fails and the message stays queued.
bool RecvQueue::fits(Transfer &transfer, const Envelope &envelope) {
  transfer.size = envelope.size;
  if (transfer.size <= transfer.capacity) return true;
  transfer.end(
      {MUSTER_ERR_TOO_SMALL,
       str_format("the message from rank {} with tag {} has {}, but the buffer holds {}",
                  transfer.peer, transfer.tag, counted(transfer.size, "byte"), transfer.capacity)});
  return false;
}

void RecvQueue::post(Transfer &transfer) {
  const auto tag = static_cast<uint64_t>(transfer.tag);
  const auto message = unexpected_.lower_bound(tag);
  if (message != unexpected_.end() && message->first == tag) {
    if (fits(transfer, message->second.envelope)) take_unexpected(transfer, message);
  } else if (broken_) {
    transfer.end(broken_);
  } else {
    enqueue(transfer);
  }
}

// Gives an unexpected message to a recv. Any part that has not arrived yet will go straight to the
// recv's buffer.
void RecvQueue::take_unexpected(Transfer &transfer, Messages::iterator message) {
  const bool arriving = sink_ && matched_ == nullptr && message == buffered_;
  Sink sink(transfer.data, transfer.size, kDeviceChunk, GpuWork::awaited);
  sink.write({message->second.bytes.get(), arriving ? sink_->position() : transfer.size});
  if (arriving) {
    enqueue(transfer);
    matched_ = &transfer;
    sink_ = std::move(sink);
  } else {
    transfer.end();
  }
  unexpected_.erase(message);
}

void RecvQueue::withdraw(Transfer &transfer) {
  if (&transfer == matched_) {
    if (sink_->position() > 0) return fail_finally(withdrawn_error(transfer));
    matched_ = nullptr;
    sink_.reset();
  }
  queue_.erase(transfer.place);
}

// Unexpected messages that have arrived completely can still be received.
void RecvQueue::fail(const Error &error) {
  if (sink_ && matched_ == nullptr) unexpected_.erase(buffered_);
  sink_.reset();
  matched_ = nullptr;
  TransferQueue::fail(error);
}

bool RecvQueue::advance(bool drain) {
  if (!link_ || (queue_.empty() && !drain)) return false;
  return run_or_fail([&] {
    if (sink_) return read_some();
    if (!envelope_ && !read_envelope()) return false;
    match_envelope(drain);
    if (sink_) read_some();
    return true;
  });
}

bool RecvQueue::read_envelope() {
  constexpr size_t kSize = Envelope::Encoded::kSize;
  const View head = link_->peek(kSize, kSize);
  if (head.empty()) return false;
  envelope_ = Envelope::decode(Envelope::Encoded(head));
  link_->consume(kSize);
  return true;
}

void RecvQueue::match_envelope(bool drain) {
  const uint64_t tag = envelope_->tag;
  for (auto next = queue_.lower_bound({tag, 0}); next != queue_.end() && next->first.first == tag;
       next = queue_.erase(next)) {
    Transfer &transfer = *next->second;
    if (!fits(transfer, *envelope_)) continue;
    sink_.emplace(transfer.data, transfer.size, kDeviceChunk, GpuWork::awaited);
    matched_ = &transfer;
    return;
  }
  if (queue_.empty() && !drain) return;
  buffered_ = unexpected_.emplace(
      tag, Message{*envelope_, std::make_unique_for_overwrite<char[]>(envelope_->size)});
  sink_.emplace(buffered_->second.bytes.get(), envelope_->size, kDeviceChunk);
}

bool RecvQueue::read_some() {
  const size_t size = sink_->done() ? 0 : link_->read(sink_->next());
  sink_->advance(size);
  if (!sink_->done()) return size > 0;
  sink_.reset();
  envelope_.reset();
  if (Transfer *transfer = std::exchange(matched_, nullptr)) {
    queue_.erase(transfer->place);
    transfer->end();
  }
  return true;
}

}  // namespace muster::comm

// What one rank reads from another.
#include "lib/comm/call_check.hpp"
#include "lib/comm/queues.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace muster::fuzz {
namespace {

using namespace comm;
using wire::peer::Envelope;
using wire::peer::Opening;

// Gives out its bytes a few at a time.
class Recording : public Link {
 public:
  explicit Recording(View bytes) : Link({}, "the fuzzer"), bytes_(bytes) {}

  size_t write(View /*head*/, View /*tail*/) override { return 0; }
  void consume(size_t size) override { bytes_.remove_prefix(size); }

  // ASan cannot refuse an allocation, so no envelope may promise more than there is.
  View peek(size_t least, size_t /*wanted*/) override {
    if (bytes_.size() < least) fail_gone();
    if (Envelope::decode(Envelope::Encoded(bytes_)).size > 2 * bytes_.size()) fail_gone();
    return bytes_;
  }

  size_t read(std::span<char> buffer) override {
    if (bytes_.empty()) fail_gone();
    const size_t size = bytes_.copy(buffer.data(), std::min<size_t>(buffer.size(), 5));
    consume(size);
    return size;
  }

 private:
  View bytes_;
};

void read_openings(View input) {
  const Intent first = Opening::decode(Opening::Encoded(input)).intent;
  Accord accord{first, first};
  for (; input.size() >= Opening::Encoded::kSize; input.remove_prefix(Opening::Encoded::kSize)) {
    merge(accord, Opening::decode(Opening::Encoded(input)).intent);
  }
  require(holds(accord) || !objection(accord).message.empty());
}

// Each recv is posted while the one before may be under way, and all must have ended with the link.
void read_messages(View input) {
  std::array<std::array<char, 16>, 6> buffers{};
  std::list<Transfer> transfers;
  Inbox inbox;
  inbox.attach(std::make_unique<Recording>(input));
  for (auto &buffer : buffers) {
    const int tag = static_cast<int>(transfers.size() % 3);
    transfers.push_back({Transfer::Way::recv, 1, tag, buffer.data(), buffer.size()});
    inbox.post(transfers.back());
    for (int step = 0; step < 3; ++step) inbox.advance(tag == 1);
  }
  while (inbox.link() != nullptr) inbox.advance(true);
  for (const Transfer &transfer : transfers) {
    require(transfer.done && (transfer.error || transfer.size <= transfer.capacity));
  }
}

TARGET(peer) {
  read_messages(input);
  read_openings(input);
}

}  // namespace
}  // namespace muster::fuzz

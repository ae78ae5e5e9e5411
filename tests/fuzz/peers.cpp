// What one rank reads from another.
#include <list>

#include "lib/comm/call_check.hpp"
#include "lib/comm/queues.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace muster::fuzz {
namespace {

using namespace comm;
using wire::peer::CallHeader;
using wire::peer::Envelope;

// A link that replays the input, a few bytes at a time.
class Recording : public Link {
 public:
  explicit Recording(View bytes) : Link({}, "the fuzzer"), bytes_(bytes) {}

  size_t write(View /*head*/, View /*tail*/) override { return 0; }
  void consume(size_t size) override { bytes_.remove_prefix(size); }

  // ASan cannot refuse an allocation, so no envelope may promise more than there is.
  View peek(size_t least, size_t /*wanted*/) override {
    if (bytes_.size() < least) fail_lost();
    if (Envelope::decode(Envelope::Encoded(bytes_)).size > 2 * bytes_.size()) fail_lost();
    return bytes_;
  }

  size_t read(std::span<char> buffer) override {
    if (bytes_.empty()) fail_lost();
    const size_t size = bytes_.copy(buffer.data(), std::min<size_t>(buffer.size(), 5));
    consume(size);
    return size;
  }

 private:
  View bytes_;
};

void read_call_headers(View input) {
  CallCheck check(CallHeader::decode(CallHeader::Encoded(input)).made);
  for (; input.size() >= CallHeader::Encoded::kSize;
       input.remove_prefix(CallHeader::Encoded::kSize)) {
    check.add(CallHeader::decode(CallHeader::Encoded(input)).made);
  }
  require(is_valid(check) || !error_of(check).message.empty());
}

// Each recv is posted while the one before may be under way, and all must have ended with the link.
void read_messages(View input) {
  std::array<std::array<char, 16>, 6> buffers{};
  std::list<Transfer> transfers;
  RecvQueue recvs;
  recvs.attach(std::make_unique<Recording>(input));
  for (auto &buffer : buffers) {
    const int tag = static_cast<int>(transfers.size() % 3);
    transfers.push_back({Transfer::Direction::recv, 1, tag, buffer.data(), buffer.size()});
    recvs.post(transfers.back());
    for (int step = 0; step < 3; ++step) recvs.advance(tag == 1);
  }
  while (recvs.link() != nullptr) recvs.advance(true);
  for (const Transfer &transfer : transfers) {
    require(transfer.done && (transfer.error || transfer.size <= transfer.capacity));
  }
}

TARGET(peer) {
  read_messages(input);
  read_call_headers(input);
}

}  // namespace
}  // namespace muster::fuzz

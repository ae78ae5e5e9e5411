// The C API for sends and recvs.
#include "lib/api/boundary.hpp"

using namespace muster;
using namespace muster::api;
using comm::Transfer;

struct muster_request {
  std::shared_ptr<comm::Channels> channels;
  Transfer transfer;
  client::OwnerProcess owner{};
};

namespace {

Transfer sending(const void *data, size_t size, int to, int tag) {
  return {Transfer::Direction::send, to, tag, const_cast<void *>(data), size};
}

Transfer receiving(void *buffer, size_t capacity, int from, int tag) {
  return {Transfer::Direction::recv, from, tag, buffer, capacity};
}

void report(const Transfer &transfer, size_t *size) {
  if (size != nullptr) *size = transfer.size;
  if (transfer.error) throw Exception(transfer.error);
}

int complete(muster_t *m, Transfer transfer, size_t *size) {
  return guarded([&] {
    if (size != nullptr) *size = 0;
    comm::Channels &channels = *handle_of(m).channels;
    channels.start(transfer);
    const Error error = catch_error([&] { channels.wait(transfer, std::nullopt); });
    if (error && channels.withdraw(transfer)) throw Exception(error);
    report(transfer, size);
  });
}

int start(muster_t *m, const Transfer &transfer, muster_request_t **request) {
  return guarded([&] {
    need(request, "the pointer for the request") = nullptr;
    auto made = std::make_unique<muster_request>(muster_request{handle_of(m).channels, transfer});
    made->channels->start(made->transfer);
    *request = made.release();
  });
}

}  // namespace

extern "C" {

int muster_send(muster_t *m, const void *data, size_t size, int to, int tag) {
  return complete(m, sending(data, size, to, tag), nullptr);
}

int muster_recv(muster_t *m, void *buffer, size_t capacity, int from, int tag, size_t *size) {
  return complete(m, receiving(buffer, capacity, from, tag), size);
}

int muster_isend(muster_t *m, const void *data, size_t size, int to, int tag,
                 muster_request_t **request) {
  return start(m, sending(data, size, to, tag), request);
}

int muster_irecv(muster_t *m, void *buffer, size_t capacity, int from, int tag,
                 muster_request_t **request) {
  return start(m, receiving(buffer, capacity, from, tag), request);
}

int muster_wait(muster_request_t *request, int timeout_ms, size_t *size) {
  return guarded([&] {
    if (size != nullptr) *size = 0;
    std::optional<Duration> timeout;
    if (timeout_ms >= 0) timeout = Duration(timeout_ms);
    if (!need_own(request, "the request").channels->wait(request->transfer, timeout)) {
      fail(MUSTER_ERR_TIMEOUT, "the request is still under way");
    }
    report(request->transfer, size);
  });
}

int muster_request_free(muster_request_t *request) {
  if (request == nullptr) return MUSTER_OK;
  return guarded([&] {
    const std::unique_ptr<muster_request> owned(&need_own(request, "the request"));
    owned->channels->withdraw(owned->transfer);
  });
}

}  // extern "C"

// The requests of PyTorch's TCPStore protocol, as of release 2.2, and the two that muster adds.
//
// A request is one byte and its arguments. Numbers are of 64 bits unless noted, and in host order.
// A blob is a length and bytes; a list is a count and blobs. Replies have no header, and there is
// none for an error.
//
// muster's own client opens with `hello` in place of `validate`. Every message to that client then
// starts with a Tag, so that the agent can also send errors, and invalidate the values that the
// client has cached.
#pragma once

#include <optional>

#include "proto/torch/messages.hpp"
#include "util/limits.hpp"

namespace muster::torch {

// Each comment gives the request's arguments and, after the colon, the reply.
enum class Op : uint8_t {
  validate,     // kMagic, of 32 bits
  set,          // key, value
  compare_set,  // key, expected, desired: a blob
  get,          // key: a blob, which is empty if the key is absent
  add,          // key, number: the sum
  check,        // list: a byte, 0 if all are there
  wait,         // list: the byte 0, once all are there
  count,        // : a number
  erase,        // key: 1 if it was there
  append,       // key, value
  multi_get,    // list: a blob for each
  multi_set,    // count, and as many keys and values in turn
  cancel,       // : the byte 1
  ping,         // 32 bits: the same
  push,         // key, value
  pop,          // key: the length before, and a blob unless that is 0
  length,       // key: a number
  list,         // : a list
  barrier,      // key, number: the byte 0, once `number` callers have arrived

  hello = 0x80,  // version and rank, of 32 bits each: the version to be spoken, of 32 bits
  // key, cursor: the reply of wait, then a new cursor and a blob. The blob has alternating keys and
  // values that the client may cache: those with the same prefix as `key`, up to the last slash.
  // The first cursor for a prefix is 0.
  prefetch,
};

enum class Tag : char {
  reply = 'r',
  stale = 's',
  error = 'f',  // an error number and a blob; then the connection ends
};

inline constexpr uint32_t kMagic = 0x3C85F7CE;
inline constexpr uint32_t kOwnVersion = 1;

// The first three limits are those of torch's own server.
inline constexpr size_t kLongestKey = 8 * limits::kKiB;
inline constexpr size_t kLongestValue = 8 * limits::kMiB;
inline constexpr size_t kMostKeys = 128 * limits::kKiB;
inline constexpr size_t kLongestRequest = 256 * limits::kMiB;

struct Request {
  Op op = Op::validate;
  size_t size = 0;
  // The arguments, and the Action for the hub if the operation has one.
  HubRequest arguments{};
  uint32_t version = 0;
};

// Nothing if the request at the front of `input` is incomplete. Throws if it is malformed.
std::optional<Request> parse(View input);

bool has_reply(Op op);
View name_of(Op op);

void add_number(Bytes &output, int64_t number);
void add_blob(Bytes &output, View blob);

// Encodes the hub's reply in the client's protocol.
Bytes encode_reply(Op op, const HubReply &reply);

}  // namespace muster::torch

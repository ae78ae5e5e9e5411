#include "proto/torch/request.hpp"

namespace muster::torch {
namespace {

struct Form {
  Op op;
  Action action;
  // One letter for each argument: k key, v value, n number, w 32-bit word, V version, K list of
  // keys, P list of key-value pairs.
  View arguments;
};

constexpr std::array kForms{
    Form{Op::validate, Action::nothing, "w"},
    Form{Op::set, Action::set, "kv"},
    Form{Op::compare_set, Action::compare_set, "kvv"},
    Form{Op::get, Action::get, "k"},
    Form{Op::add, Action::add, "kn"},
    Form{Op::check, Action::check, "K"},
    Form{Op::wait, Action::wait, "K"},
    Form{Op::count, Action::count, ""},
    Form{Op::erase, Action::erase, "k"},
    Form{Op::append, Action::append, "kv"},
    Form{Op::multi_get, Action::get, "K"},
    Form{Op::multi_set, Action::set, "P"},
    Form{Op::cancel, Action::cancel, ""},
    Form{Op::ping, Action::nothing, "w"},
    Form{Op::push, Action::push, "kv"},
    Form{Op::pop, Action::pop, "k"},
    Form{Op::length, Action::length, "k"},
    Form{Op::list, Action::list, ""},
    Form{Op::barrier, Action::barrier, "kn"},
    Form{Op::hello, Action::nothing, "Vw"},
    Form{Op::prefetch, Action::wait, "kn"},
};

// Each function is false if the input ends too early.
class Parser {
 public:
  Parser(View input, Request &request) : in_(input), request_(request) {}

  size_t left() const { return in_.rest().size(); }

  bool arguments(View letters) {
    return std::all_of(letters.begin(), letters.end(), [this](char letter) { return one(letter); });
  }

 private:
  bool one(char letter) {
    HubRequest &out = request_.arguments;
    switch (letter) {
      case 'k':
        return blob(out.keys, kLongestKey, "key");
      case 'v':
        return blob(out.values, kLongestValue, "value");
      case 'n':
        return number<int64_t>(out.number);
      case 'w':
        return number<uint32_t>(out.number);
      case 'V':
        return number<uint32_t>(request_.version);
      default:
        return list(letter == 'P');
    }
  }

  template <class Number, class Target>
  bool number(Target &target) {
    if (left() < sizeof(Number)) return false;
    // The protocol uses host order. Reader assumes little-endian, so undo its conversion.
    target = little_endian(in_.number<Number>());
    return true;
  }

  bool blob(std::vector<View> &blobs, size_t longest, View name) {
    uint64_t size = 0;
    if (!number<uint64_t>(size)) return false;
    if (size > longest) {
      fail(MUSTER_ERR_LIMIT, "a {} has {} bytes, and the limit is {}", name, size, longest);
    }
    if (left() < size) return false;
    blobs.push_back(in_.raw(size));
    return true;
  }

  bool list(bool has_values) {
    uint64_t count = 0;
    if (!number<uint64_t>(count)) return false;
    if (count > kMostKeys) {
      fail(MUSTER_ERR_LIMIT, "a request has {} keys, and the limit is {}", count, kMostKeys);
    }
    for (; count > 0; --count) {
      if (!blob(request_.arguments.keys, kLongestKey, "key")) return false;
      if (has_values && !blob(request_.arguments.values, kLongestValue, "value")) return false;
    }
    return true;
  }

  Reader in_;
  Request &request_;
};

}  // namespace

std::optional<Request> parse(View input) {
  if (input.empty()) return std::nullopt;
  Request request{static_cast<Op>(input.front())};
  const auto *form = std::find_if(kForms.begin(), kForms.end(),
                                  [&](const Form &known) { return known.op == request.op; });
  if (form == kForms.end()) {
    fail(MUSTER_ERR_VERSION, "operation {} is unknown to muster {}", static_cast<int>(request.op),
         MUSTER_VERSION);
  }
  request.arguments.action = form->action;
  Parser parser(input.substr(1), request);
  if (parser.arguments(form->arguments)) {
    request.size = input.size() - parser.left();
    return request;
  }
  if (input.size() >= kLongestRequest) {
    fail(MUSTER_ERR_LIMIT, "a request has more than the limit of {} bytes", kLongestRequest);
  }
  return std::nullopt;
}

View name_of(Op op) {
  constexpr std::array<View, 19> kNames{
      "validate",   "set",        "compare_set", "get",       "add",       "check",       "wait",
      "num_keys",   "delete_key", "append",      "multi_get", "multi_set", "cancel_wait", "ping",
      "queue_push", "queue_pop",  "queue_len",   "list_keys", "barrier"};
  const auto index = static_cast<size_t>(op);
  if (index < kNames.size()) return kNames.at(index);
  return op == Op::hello ? "hello" : "prefetch";
}

bool has_reply(Op op) {
  return op != Op::validate && op != Op::set && op != Op::multi_set && op != Op::append &&
         op != Op::push;
}

void add_number(Bytes &output, int64_t number) { output += bytes_of(number); }

void add_blob(Bytes &output, View blob) {
  add_number(output, static_cast<int64_t>(blob.size()));
  output += blob;
}

Bytes encode_reply(Op op, const HubReply &reply) {
  if (op == Op::cancel) return {'\1'};
  if (op == Op::check) return {reply.number == 0 ? '\1' : '\0'};
  Bytes output;
  if (op != Op::get && op != Op::multi_get && op != Op::compare_set) {
    add_number(output, reply.number);
  }
  for (const Bytes &value : reply.values) add_blob(output, value);
  return output;
}

}  // namespace muster::torch

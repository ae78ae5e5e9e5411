#include "wire/records.hpp"

namespace muster::wire {

std::string name_of(Operation operation) {
  constexpr std::array<View, 13> kNames{"fence",
                                        "allgather",
                                        "broadcast",
                                        "split",
                                        "ring",
                                        "address exchange",
                                        "NCCL id exchange",
                                        "allreduce",
                                        "PMIx fence",
                                        "connect",
                                        "disconnect",
                                        "group construction",
                                        "group destruction"};
  const auto index = static_cast<size_t>(operation);
  return std::string(index < kNames.size() ? kNames.at(index) : "collective");
}

std::string describe(const Call &call) {
  std::string text = name_of(call.operation);
  const bool rooted = call.operation == Operation::broadcast;
  if (rooted || call.operation == Operation::allgather) text += " of " + counted(call.size, "byte");
  if (rooted) text += str_format(" from root {}", call.root);
  return text;
}

}  // namespace muster::wire

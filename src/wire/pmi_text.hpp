// The text of PMI-1 and PMI-2 messages. Both are lists of NAME=VALUE, of which the first is `cmd`.
//
//     PMI-1:  cmd=put key=k value=v\n         words; no escapes
//     PMI-2:  26    cmd=kvs-put;key=k;value=v;   six columns of length; ";" in a value is doubled
#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "util/types.hpp"

namespace muster::pmi {

// The limits that Slurm's PMI server advertises. A key or a value may be exactly this long.
inline constexpr size_t kLongestSpace = 256;
inline constexpr size_t kLongestKey = 64;
inline constexpr size_t kLongestValue = 1024;
inline constexpr size_t kLongestCommand = 65536;

struct Field {
  View name;
  View value;
};

// One parsed message. Its views point into the input that it was parsed from.
class Command {
 public:
  // Each parses the message at the front of `input`, and returns its size, or 0 if it is
  // incomplete. Each throws if the end of the message cannot be found, so that the rest of the
  // stream is unusable.
  size_t parse_v1(View input);
  size_t parse_v2(View input);

  View name() const { return find("cmd").value_or(""); }
  const std::vector<Field> &fields() const { return fields_; }
  std::optional<View> find(View name) const;
  // Throws if the field is missing, or longer than `longest`.
  View need(View name, size_t longest = kLongestValue) const;

 private:
  std::vector<Field> fields_;
  Bytes unescaped_;
};

Bytes format_v1(std::initializer_list<Field> fields);
// A field with no name is left out.
Bytes format_v2(std::initializer_list<Field> first, std::initializer_list<Field> more = {});

}  // namespace muster::pmi

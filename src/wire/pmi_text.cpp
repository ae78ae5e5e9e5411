#include "wire/pmi_text.hpp"

#include <algorithm>

#include "util/error.hpp"

namespace muster::pmi {
namespace {

constexpr size_t kLengthColumns = 6;

// Cuts `text` at the first `separator`, and returns what came before it.
View cut(View &text, char separator) {
  const View before = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(before.size() + 1, text.size()));
  return before;
}

}  // namespace

size_t Command::parse_v1(View input) {
  fields_.clear();
  // Only spawn has several lines, each of them one field.
  const bool several = input.starts_with("mcmd=");
  const View terminator = several ? "\nendcmd\n" : "\n";
  const size_t end = input.substr(0, kLongestCommand).find(terminator);
  if (end == View::npos && input.size() < kLongestCommand) return 0;
  if (end == View::npos) {
    fail(MUSTER_ERR_LIMIT, "a PMI command is longer than {} bytes", kLongestCommand);
  }

  for (View rest = input.substr(several ? 1 : 0, end - (several ? 1 : 0)); !rest.empty();) {
    // PMI-1 has no escapes, so only the last field of a line can contain blanks.
    const bool last = (rest.starts_with("value=") && find("key")) || rest.starts_with("message=") ||
                      rest.starts_with("error_msg=");
    View word = cut(rest, several || last ? '\n' : ' ');
    if (const View name = cut(word, '='); !name.empty()) fields_.push_back({name, word});
  }
  return end + terminator.size();
}

size_t Command::parse_v2(View input) {
  fields_.clear();
  if (input.size() < kLengthColumns) return 0;
  const auto size = parse_number<size_t>(trim(input.substr(0, kLengthColumns)));
  if (!size) {
    fail(MUSTER_ERR_PROTOCOL, "{} is not a PMI-2 length", quote(input.substr(0, kLengthColumns)));
  }
  if (input.size() - kLengthColumns < *size) return 0;

  unescaped_.clear();
  for (View rest = input.substr(kLengthColumns, *size); !rest.empty();) {
    const View name = cut(rest, '=');
    View value = cut(rest, ';');
    if (rest.starts_with(';')) {
      // Room for the whole message, so that views of earlier values stay valid.
      unescaped_.reserve(*size);
      const size_t start = unescaped_.size();
      unescaped_ += value;
      while (rest.starts_with(';')) {
        rest.remove_prefix(1);
        unescaped_.append(1, ';').append(cut(rest, ';'));
      }
      value = View(unescaped_).substr(start);
    }
    fields_.push_back({name, value});
  }
  return kLengthColumns + *size;
}

std::optional<View> Command::find(View name) const {
  for (const Field &field : fields_) {
    if (field.name == name) return field.value;
  }
  return std::nullopt;
}

View Command::need(View name, size_t longest) const {
  const std::optional<View> value = find(name);
  if (!value) fail(MUSTER_ERR_ARGUMENT, "the command has no {}", name);
  if (value->size() > longest) {
    fail(MUSTER_ERR_LIMIT, "the {} has {} bytes, and PMI allows {}", name, value->size(), longest);
  }
  return *value;
}

Bytes format_v1(std::initializer_list<Field> fields) {
  Bytes line;
  for (const auto &[name, value] : fields) line.append(name).append("=").append(value).append(" ");
  line.back() = '\n';
  return line;
}

Bytes format_v2(std::initializer_list<Field> first, std::initializer_list<Field> more) {
  Bytes message;
  message.reserve(256);
  message.append(kLengthColumns, ' ');
  for (const auto fields : {first, more}) {
    for (auto [name, value] : fields) {
      if (name.empty()) continue;
      message.append(name).append("=");
      while (value.find(';') != View::npos) message.append(cut(value, ';')).append(";;");
      message.append(value).append(";");
    }
  }
  std::to_chars(message.data(), message.data() + kLengthColumns, message.size() - kLengthColumns);
  return message;
}

}  // namespace muster::pmi

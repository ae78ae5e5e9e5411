// What the doctor asks of the file system.
#pragma once

#include <optional>
#include <vector>

#include "util/types.hpp"

namespace muster::doctor {

bool exists(const std::string &path);

// Throws if it cannot be read, or is no ordinary file.
Bytes read_file(const std::string &path);

// Empty ones too, so that they can be numbered. A carriage return stays.
std::vector<View> lines_of(View text);

// `path` as a file in `anchor`'s folder would mean it.
std::string beside(const std::string &anchor, View path);

// The file itself or a folder above it, if that keeps other users from reading it.
std::optional<std::string> closed_to_others(const std::string &path);

// When it was put there or last changed, in seconds since 1970. Packages keep an older mtime.
int64_t changed_at(const std::string &path);

}  // namespace muster::doctor

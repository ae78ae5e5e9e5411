// File system helpers for `muster doctor`.
#pragma once

#include <optional>
#include <vector>

#include "util/types.hpp"

namespace muster::doctor {

bool exists(const std::string &path);

// Throws if `path` cannot be read, or is not a regular file.
Bytes read_file(const std::string &path);

// Splits `text` into lines. Keeps empty lines, so that lines can be numbered, and carriage returns.
std::vector<View> lines_of(View text);

// Resolves `path` relative to the folder that holds `file`.
std::string relative_to(const std::string &file, View path);

// Returns the file, or the folder above it, whose mode keeps other users from reading `path`.
std::optional<std::string> closed_to_others(const std::string &path);

// When the file was installed or last changed, in seconds since 1970. This is its ctime, because
// packages preserve an older mtime.
int64_t changed_at(const std::string &path);

}  // namespace muster::doctor

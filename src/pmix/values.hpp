// OpenPMIx's C types, made bearable.
#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include <span>
#include <vector>

#include "util/error.hpp"

namespace muster::pmix {

// Throws unless the status means success.
void check(pmix_status_t status, View action);

// Of the library that is loaded, such as "4.2.2". Empty if it does not say.
View libpmix_version();

pmix_status_t status_of(const Error &error);

pmix_proc_t proc_of(const std::string &nspace, pmix_rank_t rank);

using CString = std::unique_ptr<char, decltype(&std::free)>;

// One item in libpmix's own encoding.
Bytes pack(const void *item, pmix_data_type_t type);

class Unpacker {
 public:
  explicit Unpacker(Bytes bytes) : bytes_(std::move(bytes)) {}

  bool done() const { return position_ == bytes_.size(); }
  size_t position() const { return position_; }

  // The caller frees whatever the items point to.
  void take(void *items, uint32_t count, pmix_data_type_t type);
  template <class Item>
  Item take(pmix_data_type_t type) {
    Item item{};
    take(&item, 1, type);
    return item;
  }

  // A byte object, in the encoding that does not label items with their types.
  Bytes take_object();
  std::vector<std::string> take_strings(uint32_t count);
  std::string take_string() { return std::move(take_strings(1).front()); }

  // Makes `byte` the next to be read.
  void put_back(char byte) { bytes_.at(--position_) = byte; }

 private:
  Bytes bytes_;
  size_t position_ = 0;
};

// An owned array of attributes.
class Infos {
 public:
  Infos() = default;
  Infos(Infos &&) = default;
  Infos &operator=(Infos &&) = delete;
  ~Infos();

  // Each copies the value.
  Infos &add(const char *key, const void *value, pmix_data_type_t type);
  Infos &add(const char *key, uint32_t number) { return add(key, &number, PMIX_UINT32); }
  Infos &add(const char *key, const std::string &text) {
    return add(key, text.c_str(), PMIX_STRING);
  }
  Infos &add_rank(const char *key, pmix_rank_t rank) { return add(key, &rank, PMIX_PROC_RANK); }
  Infos &add_array(const char *key, Infos &nested);
  // Takes over what the value points to, and leaves it empty.
  Infos &adopt(View key, pmix_value_t &value);

  pmix_info_t *data() { return infos_.data(); }
  size_t size() const { return infos_.size(); }

 private:
  std::vector<pmix_info_t> infos_;
};

// The attributes that came with a call.
class Directives {
 public:
  Directives(const pmix_info_t *infos, size_t count) : infos_(infos, count) {}

  const pmix_value_t *find(View key) const;
  // Nothing for no limit.
  std::optional<uint32_t> timeout_s() const;

 private:
  std::span<const pmix_info_t> infos_;
};

// Gives libpmix a heap object to read, and frees it when libpmix says so.
template <class T>
void release(void *object) {
  delete static_cast<T *>(object);
}

// The body of an upcall: no exception may reach libpmix.
template <class Action>
pmix_status_t upcall(Action action) {
  return status_of(catch_error(action));
}

}  // namespace muster::pmix

#include "pmix/values.hpp"

#include <malloc.h>

#include <utility>

namespace muster::pmix {

void check(pmix_status_t status, View action) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
  fail(MUSTER_ERR_SYSTEM, "libpmix cannot {}: {}", action, PMIx_Error_string(status));
}

View libpmix_version() {
  static const View version = [] {
    constexpr View kName = "OpenPMIx ";
    View text = PMIx_Get_version();
    if (!text.starts_with(kName)) return View();
    text.remove_prefix(kName.size());
    return text.substr(0, text.find_first_not_of("0123456789."));
  }();
  return version;
}

pmix_status_t status_of(const Error &error) {
  switch (error.code) {
    case MUSTER_OK:
      return PMIX_SUCCESS;
    case MUSTER_ERR_ARGUMENT:
    case MUSTER_ERR_MISMATCH:
      return PMIX_ERR_BAD_PARAM;
    case MUSTER_ERR_NOT_FOUND:
      return PMIX_ERR_NOT_FOUND;
    case MUSTER_ERR_EXISTS:
      return PMIX_ERR_DUPLICATE_KEY;
    case MUSTER_ERR_LIMIT:
    case MUSTER_ERR_NO_MEMORY:
      return PMIX_ERR_OUT_OF_RESOURCE;
    case MUSTER_ERR_TIMEOUT:
      return PMIX_ERR_TIMEOUT;
    case MUSTER_ERR_LOST:
      return PMIX_ERR_UNREACH;
    case MUSTER_ERR_UNSUPPORTED:
      return PMIX_ERR_NOT_SUPPORTED;
    default:
      return PMIX_ERROR;
  }
}

pmix_proc_t proc_of(const std::string &nspace, pmix_rank_t rank) {
  pmix_proc_t proc{{}, rank};
  nspace.copy(proc.nspace, PMIX_MAX_NSLEN);
  return proc;
}

Bytes pack(const void *item, pmix_data_type_t type) {
  pmix_data_buffer_t buffer{};
  const pmix_status_t status = PMIx_Data_pack(nullptr, &buffer, const_cast<void *>(item), 1, type);
  const CString owned(buffer.base_ptr, std::free);
  check(status, "pack a value");
  return {buffer.base_ptr, buffer.bytes_used};
}

void Unpacker::take(void *items, uint32_t count, pmix_data_type_t type) {
  char *start = bytes_.data();
  const size_t size = bytes_.size();
  pmix_data_buffer_t buffer{start, start + size, start + position_, size, size};
  auto wanted = static_cast<int32_t>(count);
  check(PMIx_Data_unpack(nullptr, &buffer, items, &wanted, type), "unpack a value");
  // Older encodings start with a zero, which reads as a count.
  if (wanted != static_cast<int32_t>(count)) fail(MUSTER_ERR_PROTOCOL, "an item is missing");
  position_ = static_cast<size_t>(buffer.unpack_ptr - start);
}

// libpmix would trust the size.
Bytes Unpacker::take_object() {
  const auto size = take<size_t>(PMIX_SIZE);
  if (size > bytes_.size() - position_) fail(MUSTER_ERR_PROTOCOL, "an object is cut short");
  position_ += size;
  return bytes_.substr(position_ - size, size);
}

std::vector<std::string> Unpacker::take_strings(uint32_t count) {
  if (count > bytes_.size()) fail(MUSTER_ERR_PROTOCOL, "there is no room for {} strings", count);
  std::vector<char *> raw(count);
  const Error error = catch_error([&] { take(raw.data(), count, PMIX_STRING); });
  std::vector<std::string> strings;
  strings.reserve(count);
  for (char *text : raw) {
    const CString owned(text, std::free);
    // libpmix does not check that a string ends with its NUL.
    const View room = error || text == nullptr ? View() : View(text, ::malloc_usable_size(text));
    strings.emplace_back(room.substr(0, room.find('\0')));
  }
  if (error) throw Exception(error);
  return strings;
}

Infos::~Infos() {
  for (pmix_info_t &info : infos_) PMIX_INFO_DESTRUCT(&info);
}

Infos &Infos::add(const char *key, const void *value, pmix_data_type_t type) {
  check(PMIx_Info_load(&infos_.emplace_back(), key, value, type), "load an attribute");
  return *this;
}

Infos &Infos::add_array(const char *key, Infos &nested) {
  const pmix_data_array_t array{PMIX_INFO, nested.size(), nested.data()};
  return add(key, &array, PMIX_DATA_ARRAY);
}

Infos &Infos::adopt(View key, pmix_value_t &value) {
  pmix_info_t &info = infos_.emplace_back();
  key.copy(info.key, PMIX_MAX_KEYLEN);
  info.value = std::exchange(value, {});
  return *this;
}

const pmix_value_t *Directives::find(View key) const {
  for (const pmix_info_t &info : infos_) {
    if (key == info.key) return &info.value;
  }
  return nullptr;
}

// The standard says int, and clients send either that or uint32.
std::optional<uint32_t> Directives::timeout_s() const {
  const pmix_value_t *value = find(PMIX_TIMEOUT);
  if (value == nullptr || value->data.integer <= 0) return std::nullopt;
  return value->data.uint32;
}

}  // namespace muster::pmix

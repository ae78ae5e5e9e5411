#include "cli/doctor/plugin_file.hpp"

#include <link.h>

#include <cstring>

#include "cli/doctor/files.hpp"
#include "installation.hpp"
#include "util/error.hpp"

namespace muster::doctor {
namespace {

// An ELF file of this machine's word size and byte order. Reading past its end throws.
class ElfFile {
 public:
  explicit ElfFile(View bytes) : bytes_(bytes) {}

  uint32_t exported_number(View name) const {
    for (size_t index = 0; index < at<ElfW(Ehdr)>(0).e_shnum; ++index) {
      const ElfW(Shdr) table = section(index);
      if (table.sh_type != SHT_DYNSYM) continue;
      for (size_t offset = 0; offset < table.sh_size; offset += sizeof(ElfW(Sym))) {
        const auto symbol = at<ElfW(Sym)>(table.sh_offset + offset);
        const View text = bytes_.substr(section(table.sh_link).sh_offset + symbol.st_name);
        if (symbol.st_shndx == SHN_UNDEF || text.substr(0, text.find('\0')) != name) continue;
        const ElfW(Shdr) home = section(symbol.st_shndx);
        return at<uint32_t>(home.sh_offset + symbol.st_value - home.sh_addr);
      }
    }
    throw std::out_of_range("no such symbol");
  }

 private:
  template <class T>
  T at(size_t offset) const {
    const View bytes = bytes_.substr(offset, sizeof(T));
    if (bytes.size() < sizeof(T)) throw std::out_of_range("cut short");
    T value{};
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  ElfW(Shdr) section(size_t index) const {
    return at<ElfW(Shdr)>(at<ElfW(Ehdr)>(0).e_shoff + index * sizeof(ElfW(Shdr)));
  }

  View bytes_;
};

}  // namespace

std::optional<Release> Release::find_in(View text) {
  for (const View word : split(text, " \n-")) {
    const std::vector<View> pieces = split(word, ".");
    Release release;
    size_t numbers = 0;
    for (const View piece : pieces) {
      const auto byte = parse_number<uint8_t>(piece);
      if (!byte) break;
      release.number = release.number << 8 | *byte;
      ++numbers;
    }
    if (numbers == 3) return release;
  }
  return std::nullopt;
}

std::string Release::text() const {
  return str_format("{}.{:02}.{}", number >> 16, number >> 8 & 0xff, number & 0xff);
}

PluginFile PluginFile::read(const std::string &path) {
  const Bytes bytes = read_file(path);
  try {
    return {{ElfFile(bytes).exported_number("plugin_version")},
            bytes.find(std::string(kLibexecDir) + '\0') != View::npos};
  } catch (const std::out_of_range &) {
    fail(MUSTER_ERR_ARGUMENT, "{} is damaged, or is no Slurm plugin", path);
  }
}

}  // namespace muster::doctor

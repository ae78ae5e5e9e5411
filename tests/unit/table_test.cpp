// The shared table, written as an agent writes it and read as a rank reads it.
#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "table/table_writer.hpp"
#include "tests/unit/test.hpp"
#include "wire/codec.hpp"

namespace muster::test::table_test {
namespace {

using namespace table;

// By space, then name.
using Contents = std::map<std::pair<Bytes, Bytes>, Bytes>;

void commit(TableWriter &writer, const std::vector<Record> &records) { writer.apply(records); }

Table open_as_rank(const TableWriter &writer) {
  return Table(Mapping(writer.open_read_only(), Mapping::Access::read));
}

Table table_of(View image) {
  const Fd file = memory_file("image", image.size());
  write_all(file.get(), image);
  return Table(Mapping(file, Mapping::Access::read));
}

Contents contents_of(const Table &table) {
  Contents contents;
  for (size_t slot = 0; slot < table.slot_count(); ++slot) {
    const auto record = table.at(slot);
    if (!record) continue;
    EXPECT_EQ(table.find(record->key), record->value);
    EXPECT(contents.emplace(std::pair(record->key.space, record->key.name), record->value).second);
  }
  return contents;
}

TEST(table, behaves_as_a_map_through_overwrites_and_rebuilds) {
  Random random;
  TableWriter writer;
  Contents model;
  Table reader = open_as_rank(writer);
  int reopened = 0;
  for (int fence = 0; fence < 40; ++fence) {
    std::vector<std::array<Bytes, 3>> puts(random.below(200));
    std::vector<Record> records;
    for (auto &[space, name, value] : puts) {
      space = random.text(random.below(2), "ab");
      if (random.one_in(700)) {
        std::erase_if(model, [in = space](const auto &entry) { return entry.first.first == in; });
      } else {
        name = random.text(random.between(1, 6), "ab\0\xff"sv);
        value = random.bytes(random.below(random.one_in(40) ? 8000 : 30));
        model[{space, name}] = value;
      }
      records.push_back({{space, name}, value});
    }
    writer.apply(records);
    if (reader.superseded()) {
      reader = open_as_rank(writer);
      ++reopened;
    }
    EXPECT(contents_of(reader) == model);
    EXPECT_EQ(reader.find({"", "absent"}), std::nullopt);
  }
  EXPECT(reopened > 0);
}

TEST(table, a_superseded_table_keeps_its_values) {
  TableWriter writer;
  commit(writer, {{{"", "key"}, "old"}});
  const Table before = open_as_rank(writer);
  EXPECT(!before.superseded());
  const Bytes largest(limits::kValue, 'x');
  commit(writer, {{{"", "key"}, largest}});
  EXPECT(before.superseded());
  EXPECT_EQ(before.find({"", "key"}), "old");
  const Table after = open_as_rank(writer);
  EXPECT(!after.superseded());
  EXPECT_EQ(after.find({"", "key"}), largest);
}

TEST(table, key_spaces_are_separate_and_one_can_be_emptied) {
  TableWriter writer;
  commit(writer, {{{"", "abc"}, "1"}, {{"a", "bc"}, "2"}, {{"ab", "c"}, ""}});
  EXPECT_EQ(contents_of(writer.table()),
            {{{"", "abc"}, "1"}, {{"a", "bc"}, "2"}, {{"ab", "c"}, ""}});
  commit(writer, {{{"a", "before"}, "3"}, {{"a", ""}, ""}, {{"a", "after"}, "4"}});
  EXPECT_EQ(contents_of(writer.table()),
            {{{"", "abc"}, "1"}, {{"a", "after"}, "4"}, {{"ab", "c"}, ""}});
}

// A record with a one-letter space and a one-letter name is ten bytes longer than its value.
TEST(table, a_fence_over_the_size_limit_stores_nothing) {
  TableWriter writer(100);
  commit(writer, {{{"s", "a"}, Bytes(40, 'a')}});
  EXPECT_REFUSED(commit(writer, {{{"s", "a"}, Bytes(40, 'A')}, {{"s", "b"}, Bytes(41, 'b')}}),
                 MUSTER_ERR_LIMIT,
                 "the fence would grow the store to 101 bytes, over the limit of 100; its puts "
                 "were dropped");
  EXPECT_EQ(contents_of(writer.table()), {{{"s", "a"}, Bytes(40, 'a')}});
  commit(writer, {{{"s", "a"}, Bytes(40, 'A')}, {{"s", "b"}, Bytes(40, 'b')}});
  EXPECT_EQ(contents_of(writer.table()),
            {{{"s", "a"}, Bytes(40, 'A')}, {{"s", "b"}, Bytes(40, 'b')}});
}

TEST(table, emptying_a_space_makes_room_in_a_full_table) {
  TableWriter writer(100);
  const Bytes value(90, 'v');
  commit(writer, {{{"s", "a"}, value}});
  commit(writer, {{{"s", ""}, ""}, {{"t", "a"}, value}});
  EXPECT_EQ(contents_of(writer.table()), {{{"t", "a"}, value}});
  commit(writer, {{{"t", ""}, ""}});
  EXPECT_EQ(contents_of(writer.table()), Contents());
}

TEST(table, a_rank_cannot_write_through_its_descriptor) {
  const TableWriter writer;
  const Fd shared = writer.open_read_only();
  EXPECT_REFUSED(const Mapping writable(shared, Mapping::Access::write), MUSTER_ERR_SYSTEM,
                 "cannot map shared memory: Permission denied");
  const Mapping readable(shared, Mapping::Access::read);
  EXPECT_EQ(::mprotect(readable.data(), readable.size(), PROT_READ | PROT_WRITE), -1);
  EXPECT_EQ(::write(shared.get(), "x", 1), -1);
}

TEST(table, memory_is_flat_while_the_same_keys_are_overwritten) {
  TableWriter writer;
  const size_t first_size = writer.table().mapping().size();
  for (int fence = 0; fence < 20000; ++fence) {
    const Bytes value = str_format("{:128}", fence);
    commit(writer, {{{"", "a"}, value}, {{"", "b"}, value}});
    EXPECT(writer.used() < 256 * limits::kKiB);
  }
  EXPECT_EQ(writer.table().mapping().size(), first_size);
  EXPECT_EQ(writer.table().find({"", "b"}), str_format("{:128}", 19999));
}

TEST(table, putting_the_same_value_again_appends_no_record) {
  TableWriter writer;
  commit(writer, {{{"", "key"}, "value"}});
  commit(writer, {{{"", "key"}, "value"}});
  EXPECT_EQ(writer.used(), 16);
}

TEST(table, a_malformed_or_newer_table_is_refused) {
  const Bytes image = golden("table", "image");
  const auto with_byte = [&](size_t at, char byte) { return Bytes(image).replace(at, 1, 1, byte); };
  for (const Bytes &broken : {with_byte(0, 'x'), with_byte(8, 3), with_byte(8, 0), with_byte(8, 64),
                              image.substr(0, 32)}) {
    EXPECT_REFUSED(table_of(broken), MUSTER_ERR_PROTOCOL, "the shared table is malformed");
  }
  EXPECT_REFUSED(table_of(with_byte(4, 9)), MUSTER_ERR_VERSION,
                 "the agent's table has layout version 9, but muster " MUSTER_VERSION " reads 1");
  EXPECT_REFUSED(contents_of(table_of(image.substr(0, image.size() - 1))), MUSTER_ERR_PROTOCOL,
                 "a message ends too early");
}

TEST(golden, table_hash) {
  EXPECT_EQ(wire::encode(layout::hash({"", "key"})), golden("table", "hash.key"));
  EXPECT_EQ(wire::encode(layout::hash({"k", "ey"})), golden("table", "hash.k.ey"));
  EXPECT_EQ(wire::encode(layout::hash({"", "\0\xff"sv})), golden("table", "hash.binary"));
}

TEST(golden, table_layout) {
  const Bytes image = golden("table", "image");
  const Table pinned = table_of(image);
  EXPECT(pinned.superseded());
  EXPECT_EQ(contents_of(pinned), {{{"", "key"}, "value"}, {{"space", "name11"}, "a\0b"s}});

  TableWriter writer;
  commit(writer, {{{"", "key"}, "value"}, {{"space", "name11"}, "a\0b"sv}});
  const Table written = open_as_rank(writer);
  const View bytes(written.mapping().data(), written.mapping().size());
  EXPECT_EQ(bytes.substr(0, 8), image.substr(0, 8));
  EXPECT_EQ(bytes.substr(64 + 8 * written.slot_count(), writer.used()), image.substr(64 + 8 * 4));
}

}  // namespace
}  // namespace muster::test::table_test

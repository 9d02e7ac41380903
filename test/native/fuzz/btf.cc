#include "trace/bpf/btf.cc"

#include "fuzz.h"

using isometer::bpf::Btf;

namespace {

constexpr std::string_view kStructs[] = {"a", "b"};
constexpr std::string_view kStrings("\0a\0b\0c\0", 7);
enum Name : uint32_t { kUnnamed = 0, kA = 1, kB = 3, kC = 5 };

std::string bytes_of(const std::vector<uint32_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
}

std::string file_of(std::string_view types) {
  uint32_t length = types.size();
  return bytes_of({0x1eb9f, 24, 0, length, length, kStrings.size()}).append(types).append(kStrings);
}

// The copy is of the exact size, so that the sanitizer sees any read beyond it.
void search(std::string_view file) {
  std::vector<char> copy(file.begin(), file.end());
  auto btf = Btf::parse({copy.data(), copy.size()}, kStructs);
  if (!btf) return;
  for (auto path :
       {"a", "a.a", "a.b", "a.b.c", "b.c[1]", "a.b[2].c", "a.a[0][3]", "a[", "a.b[1", "a..", "c.a"}) {
    EXPECT(!btf->find(path) || btf->id_of({path, 1}));
  }
}

}  // namespace

void parse_any_text(std::string_view text) {
  search(text);
  search(file_of(text));
}

// struct a { int a; union { const struct b b[length]; }; }, where struct b { int c; }, after some other
// types.
void parse_valid_files(FuzzedDataProvider& values) {
  auto any = [&](uint32_t least, uint32_t most) { return values.ConsumeIntegralInRange(least, most); };
  std::vector<uint32_t> types;
  uint32_t count = 0;
  auto add = [&](uint32_t name, uint32_t kind, uint32_t members, uint32_t size_or_type,
                 std::vector<uint32_t> body = {}) {
    types.insert(types.end(), {name, kind << 24 | members, size_or_type});
    types.insert(types.end(), body.begin(), body.end());
    return ++count;
  };
  using namespace isometer::bpf;
  for (uint32_t left = any(0, 40); left > 0; left--) {
    uint32_t members = any(0, 3);
    values.ConsumeBool() ? add(kA, kEnum, members, 4, std::vector<uint32_t>(2 * members))
                         : add(kA, kStruct, members, 4, std::vector<uint32_t>(3 * members));
  }
  uint32_t int_bytes = any(1, 8), b_bytes = any(1, 999), length = any(3, 99);
  uint32_t c_at = any(0, 9999), array_at = any(0, 9999), union_at = any(0, 9999), a_at = any(0, 9999);
  uint32_t integer = add(kC, kInt, 0, int_bytes, {0});
  uint32_t b = add(kUnnamed, kConst, 0, add(kB, kStruct, 1, b_bytes, {kC, integer, c_at}));
  uint32_t array = add(kUnnamed, kArray, 0, 0, {b, integer, length});
  uint32_t unnamed = add(kUnnamed, kUnion, 1, 8, {kB, array, array_at});
  constexpr uint32_t kWithBitFields = 0x80, kOneBitWide = 1 << 24;
  add(kA, kStruct | kWithBitFields, 2, 8, {kA, integer, a_at | kOneBitWide, kUnnamed, unnamed, union_at});

  std::string file = file_of(bytes_of(types));
  auto btf = Btf::parse(file, kStructs);
  EXPECT(btf->find("a.a")->offset_bits == a_at);
  EXPECT(btf->find("a.b")->size_bytes == length * b_bytes);
  EXPECT(btf->find("a.b[2].c")->offset_bits == union_at + array_at + 2 * b_bytes * 8 + c_at);
  EXPECT(btf->find("a.b[2].c")->size_bytes == int_bytes);
  EXPECT(!btf->find("a.c") && !btf->find("a.b[99]") && !btf->find("a.b.c"));

  // Damage to a sound file reaches further than random bytes do.
  while (values.remaining_bytes() > 0) types[any(0, types.size() - 1)] = any(0, count + 1);
  search(file_of(bytes_of(types)));
}

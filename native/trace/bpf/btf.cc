#include "trace/bpf/btf.h"

#include <algorithm>
#include <bitset>
#include <charconv>
#include <cstring>
#include <string>

namespace isometer::bpf {
namespace {

// clang-format off
enum Kind {
  kInt = 1, kPointer, kArray, kStruct, kUnion, kEnum, kForward, kTypedef, kVolatile, kConst, kRestrict,
  kFunction, kPrototype, kVariable, kSection, kFloat, kDeclarationTag, kTypeTag, kEnum64, kKindCount,
};

// By kind: the bytes that follow a type's header, and those that follow for each of its members.
constexpr uint8_t kFixedBytes[kKindCount] =  {0, 4, 0, 12,  0,  0, 0, 0, 0, 0, 0, 0, 0, 0, 4,  0, 0, 4, 0,  0};
constexpr uint8_t kMemberBytes[kKindCount] = {0, 0, 0,  0, 12, 12, 8, 0, 0, 0, 0, 0, 0, 8, 0, 12, 0, 0, 0, 12};
// clang-format on

constexpr uint16_t kMagic = 0xeb9f;
constexpr size_t kFileHeaderBytes = 24;
constexpr size_t kTypeHeaderBytes = 12;
constexpr uint32_t kTypesPerMark = 16;
constexpr size_t kPrefetchBytes = 2048;

// Damaged types can refer to each other in a circle, so every search is bounded.
constexpr int kMostAliases = 32;
constexpr int kMostUnnamedMembers = 256;

template <typename Number = uint32_t>
Number number_at(std::string_view bytes, size_t offset) {
  Number number;
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

std::optional<std::string_view> section(std::string_view file, size_t header_offset) {
  uint64_t start = uint64_t{number_at(file, 4)} + number_at(file, header_offset);
  uint64_t length = number_at(file, header_offset + 4);
  if (start + length > file.size()) return std::nullopt;
  return file.substr(start, length);
}

// Removes and returns the name at the start of a path.
std::string_view take_name(std::string_view& path) {
  std::string_view name = path.substr(0, path.find_first_of(".["));
  path.remove_prefix(name.size());
  return name;
}

}  // namespace

struct Btf::Type {
  uint32_t name;
  uint32_t info;
  uint32_t size_or_type;
  // The offset of what follows the header.
  size_t body;

  uint32_t kind() const { return info >> 24 & 0x7f; }
  uint32_t member_count() const { return info & 0xffffff; }
  bool has_bit_fields() const { return info >> 31; }
  size_t end() const { return body + kFixedBytes[kind()] + size_t{kMemberBytes[kind()]} * member_count(); }
};

Btf::Type Btf::type_at(size_t offset) const {
  return {number_at(types_, offset), number_at(types_, offset + 4), number_at(types_, offset + 8),
          offset + kTypeHeaderBytes};
}

std::optional<Btf> Btf::parse(std::string_view bytes, std::span<const std::string_view> names) {
  if (bytes.size() < kFileHeaderBytes || number_at<uint16_t>(bytes, 0) != kMagic) return std::nullopt;
  auto types = section(bytes, 8), strings = section(bytes, 16);
  if (!types || !strings) return std::nullopt;
  // This loop is a good part of the cost of opening the feed, so most names are ruled out by two bytes.
  std::bitset<1 << 16> beginnings;
  for (std::string_view name : names) beginnings.set(number_at<uint16_t>(std::string(name) + '\0' + '\0', 0));
  Btf btf;
  btf.types_ = *types;
  btf.strings_ = *strings;
  uint32_t id = 0;
  for (size_t offset = 0; offset + kTypeHeaderBytes <= types->size();) {
    Type type = btf.type_at(offset);
    // The length of a kind from a later kernel is unknown, but the types before it may be enough.
    if (type.kind() >= kKindCount || type.end() > types->size()) break;
    if (id++ % kTypesPerMark == 0) btf.marks_.push_back(offset);
    offset = type.end();
    __builtin_prefetch(types->data() + std::min(offset + kPrefetchBytes, types->size()));
    // Other kinds are given the empty name, since a branch on the kind is often mispredicted.
    size_t name_offset = type.name * ((1u << kStruct | 1u << kFunction) >> type.kind() & 1);
    __builtin_prefetch(strings->data() + std::min(name_offset + kPrefetchBytes, strings->size()));
    if (name_offset + 2 > strings->size() || !beginnings[number_at<uint16_t>(*strings, name_offset)])
      continue;
    for (std::string_view name : names) {
      if (name[0] == (*strings)[name_offset] && btf.is_named(name_offset, name))
        btf.roots_.push_back({name, id});
    }
  }
  btf.type_count_ = id;
  return btf;
}

bool Btf::is_named(uint32_t name_offset, std::string_view name) const {
  size_t end = name_offset + name.size();
  return end < strings_.size() && strings_[end] == 0 && strings_.substr(name_offset, name.size()) == name;
}

// The type that an id stands for, behind any typedefs and qualifiers.
std::optional<Btf::Type> Btf::resolve(uint32_t id) const {
  for (int aliases = 0; aliases < kMostAliases && id != 0 && id <= type_count_; aliases++) {
    Type type = type_at(marks_[(id - 1) / kTypesPerMark]);
    for (uint32_t left = (id - 1) % kTypesPerMark; left > 0; left--) type = type_at(type.end());
    if ((type.kind() < kTypedef || type.kind() > kRestrict) && type.kind() != kTypeTag) return type;
    id = type.size_or_type;
  }
  return std::nullopt;
}

std::optional<uint64_t> Btf::size_of(uint32_t id) const {
  uint64_t elements = 1;
  for (int dimensions = 0; dimensions < kMostAliases; dimensions++) {
    auto type = resolve(id);
    if (!type) break;
    if (type->kind() == kPointer) return elements * sizeof(void*);
    if (type->kind() != kArray) return elements * type->size_or_type;
    id = number_at(types_, type->body);
    elements *= number_at(types_, type->body + 8);
  }
  return std::nullopt;
}

// It looks inside unnamed structs and unions too.
std::optional<Btf::Member> Btf::find_member(uint32_t id, std::string_view name, int& steps_left) const {
  auto type = resolve(id);
  if (!type || (type->kind() != kStruct && type->kind() != kUnion)) return std::nullopt;
  for (size_t at = type->body; at < type->end(); at += kMemberBytes[kStruct]) {
    uint32_t name_offset = number_at(types_, at), placement = number_at(types_, at + 8);
    Member member{number_at(types_, at + 4), type->has_bit_fields() ? placement & 0xffffff : placement};
    if (name_offset != 0) {
      if (is_named(name_offset, name)) return member;
    } else if (steps_left-- <= 0) {
      break;
    } else if (auto inner = find_member(member.type, name, steps_left)) {
      return Member{inner->type, member.offset_bits + inner->offset_bits};
    }
  }
  return std::nullopt;
}

std::optional<Btf::Field> Btf::descend(uint32_t id, std::string_view path) const {
  uint64_t offset_bits = 0;
  while (!path.empty()) {
    char step = path.front();
    path.remove_prefix(1);
    if (step == '.') {
      int steps_left = kMostUnnamedMembers;
      auto member = find_member(id, take_name(path), steps_left);
      if (!member) return std::nullopt;
      id = member->type;
      offset_bits += member->offset_bits;
      continue;
    }
    uint32_t index = 0;
    path.remove_prefix(std::from_chars(path.data(), path.data() + path.size(), index).ptr - path.data());
    auto array = resolve(id);
    if (step != '[' || !path.starts_with(']') || !array || array->kind() != kArray) return std::nullopt;
    path.remove_prefix(1);
    id = number_at(types_, array->body);
    // An array at the end of a struct may have no length.
    uint32_t length = number_at(types_, array->body + 8);
    auto element_bytes = size_of(id);
    if (!element_bytes || (length > 1 && index >= length)) return std::nullopt;
    offset_bits += index * *element_bytes * 8;
  }
  auto size = size_of(id);
  if (!size) return std::nullopt;
  return Field{offset_bits, *size};
}

uint32_t Btf::id_of(std::string_view name) const {
  auto root = std::ranges::find(roots_, name, &Root::name);
  return root == roots_.end() ? 0 : root->type;
}

std::optional<Btf::Field> Btf::find(std::string_view path) const {
  std::string_view name = take_name(path);
  // Two parts of the kernel may give their structs the same name.
  for (const Root& root : roots_) {
    if (root.name != name) continue;
    if (auto field = descend(root.type, path)) return field;
  }
  return std::nullopt;
}

}  // namespace isometer::bpf

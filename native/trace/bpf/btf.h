#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace isometer::bpf {

// The kernel's description of its own types, as in its Documentation/bpf/btf.rst. Any bytes are safe to give
// it.
class Btf {
 public:
  struct Field {
    uint64_t offset_bits = 0;
    // Of a bit field, this is the size of its declared type.
    uint64_t size_bytes = 0;
  };

  // Nothing if the bytes are not BTF. They must outlive the result. Only the structs and functions
  // among `names` can be looked up.
  static std::optional<Btf> parse(std::string_view bytes, std::span<const std::string_view> names);

  // The id of a struct or a function, or 0 if there is none.
  uint32_t id_of(std::string_view name) const;

  // A path is written as in C, from the name of a struct: "pid.numbers[1].nr".
  std::optional<Field> find(std::string_view path) const;

 private:
  struct Type;
  struct Member {
    uint32_t type;
    uint64_t offset_bits;
  };
  struct Root {
    std::string_view name;
    uint32_t type;
  };

  Type type_at(size_t offset) const;
  std::optional<Type> resolve(uint32_t id) const;
  std::optional<uint64_t> size_of(uint32_t id) const;
  bool is_named(uint32_t name_offset, std::string_view name) const;
  std::optional<Member> find_member(uint32_t id, std::string_view name, int& steps_left) const;
  std::optional<Field> descend(uint32_t id, std::string_view path) const;

  std::string_view types_;
  std::string_view strings_;
  // The offset of every sixteenth type. Few types are looked up, so it is cheaper to walk on from these than
  // to store them all.
  std::vector<uint32_t> marks_;
  uint32_t type_count_ = 0;
  std::vector<Root> roots_;
};

}  // namespace isometer::bpf

#pragma once

// A target includes the sources that it tests, so it builds in one step and reaches their private parsers.
// Each input is used twice: as the text of a file, and as the values from which a valid file is written.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#define EXPECT(condition) \
  ((condition) ? void() : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

void parse_any_text(std::string_view text);
void parse_valid_files(FuzzedDataProvider& values);

// Small enough that sums stay exact in a double.
inline int64_t any_count(FuzzedDataProvider& values) {
  return values.ConsumeIntegralInRange<int64_t>(0, int64_t{1} << 40);
}

inline std::string keyed_line(const std::string& key, int64_t count, const char* end = "\n") {
  return key + " " + std::to_string(count) + end;
}

// Lines of counts, each beside one whose key only resembles its own.
struct KeyedFile {
  FuzzedDataProvider& values;
  const char* end = "\n";
  std::string text = {};

  double add(const std::string& key, int64_t least = 0) {
    int64_t count = least + any_count(values);
    std::string decoy = keyed_line(values.ConsumeBool() ? key + "_x" : "x_" + key, count + 1, end);
    text.insert(values.ConsumeBool() ? 0 : text.size(), decoy + keyed_line(key, count, end));
    return count;
  }
};

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  parse_any_text({reinterpret_cast<const char*>(data), size});
  FuzzedDataProvider values(data, size);
  parse_valid_files(values);
  return 0;
}

#include "unwind/unwinder.cc"

#include "../unwind/made_up_code.h"
#include "elf/elf_file.cc"
#include "fuzz.h"
#include "unwind/call_frames.cc"
#include "unwind/cfi_program.cc"
#include "unwind/eh_frame.cc"
#include "unwind/expression.cc"
#include "unwind/inferred_rules.cc"
#include "unwind/instructions_arm64.cc"
#include "unwind/instructions_x86_64.cc"

using namespace isometer;

namespace {

constexpr uint64_t kCode = MadeUpFile::kCode, kStack = MadeUpProcess::kStack;

// Return addresses in the file and in generated code, between pointers into the stack.
const std::vector<uint64_t> kPlausibleStack = {
    kStack + 16, kCode + 1, kStack + 32, MadeUpProcess::kGenerated + 1,
    kStack + 48, kCode + 9, kCode + 99,  kCode + 0x101};

void sample(const std::string& image, const std::vector<uint64_t>& stack = kPlausibleStack) {
  std::shared_ptr<ElfFile> file = ElfFile::from_image(image);
  if (!file) return;
  MadeUpProcess process(file);
  for (uint64_t address : {kCode, kCode + 0xff, MadeUpProcess::kGenerated}) {
    EXPECT(process.frames.function_start(address).value_or(0) <= address);
    StackEnd end = process.sample(address, stack, kStack + 16, true);
    std::vector<uint64_t> addresses = process.addresses;
    EXPECT(addresses[0] == address && addresses.size() <= kMostFrames);
    for (uint64_t found : addresses) EXPECT(found >= kCode && found <= MadeUpProcess::kCodeEnd);
    // The second time, the rules come from the cache.
    EXPECT(process.sample(address, stack, kStack + 16, true) == end && process.addresses == addresses);
  }
}

}  // namespace

// Random bytes would never pass the headers, so they take the place of each part of a sound file in turn.
void parse_any_text(std::string_view text) {
  std::string any(text), expression = any.substr(0, 127);
  expression.insert(0, 1, expression.size());
  sample(any);
  sample(MadeUpFile{.instructions = any}.image());
  sample(MadeUpFile{.instructions = '\x0f' + expression}.image());
  sample(MadeUpFile{.cie_head = any, .has_header = any.size() % 2 == 0}.image());
  sample(MadeUpFile{.code = any, .fde_head = {}}.image());
  EXPECT(decode_arm64(text).length == 4 && decode_x86_64(text).length <= text.size());
}

// A function whose frame grows at each address.
void parse_valid_files(FuzzedDataProvider& values) {
  auto any = [&](unsigned least, unsigned most) { return values.ConsumeIntegralInRange(least, most); };
  MadeUpFile file{.has_header = values.ConsumeBool()};
  std::vector<unsigned> words(any(1, 20), 2);
  for (size_t offset = 1; offset < words.size(); offset++) {
    words[offset] = any(1, 15);
    file.instructions += bytes({0x41, 0x0e, 8 * words[offset]});
    if (values.ConsumeBool()) file.instructions += bytes({0x0a, 0x0e, any(0, 127), 0x0b});
  }
  size_t offset = any(0, words.size() - 1);
  std::vector<uint64_t> stack(words[offset]);
  stack.back() = MadeUpProcess::kGenerated + 1;
  MadeUpProcess process(file);
  EXPECT(process.sample(kCode + offset, stack) == StackEnd::kBroken);
  EXPECT(process.addresses == std::vector({kCode + offset, MadeUpProcess::kGenerated}));

  // Damage to a sound file reaches further than random bytes do.
  std::string image = file.image();
  stack = kPlausibleStack;
  stack[any(0, stack.size() - 1)] = values.ConsumeIntegral<uint64_t>();
  while (values.remaining_bytes() > 0) image[any(0, image.size() - 1)] = any(0, 255);
  sample(image, stack);
}

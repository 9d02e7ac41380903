#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>
#include <vector>

namespace isometer {

struct DeviceIo {
  dev_t device;
  double read_bytes;
  double write_bytes;
  double reads;
  double writes;
};

// From `major:minor`.
std::optional<dev_t> parse_device(std::string_view word);

// Replaces `devices` with those of v2's io.stat. False if the text is malformed or cut short.
bool parse_io_stat(std::string_view text, std::vector<DeviceIo>& devices);

// Sets two fields of `devices` from a v1 blkio file, adding the devices that are new. False if malformed.
bool parse_blkio(std::string_view text, double DeviceIo::*read, double DeviceIo::*write,
                 std::vector<DeviceIo>& devices);

}  // namespace isometer

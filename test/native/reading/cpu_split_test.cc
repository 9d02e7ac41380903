#include "reading/cpu_split.h"

#include <doctest/doctest.h>

#include <random>

using namespace isometer;

TEST_CASE("user and system time never fall, and add up to the total") {
  std::mt19937 random(2);
  CpuSplit split;
  double total = 0;
  for (int step = 0; step < 5000; step++) {
    CpuSplit before = split;
    total += random() % 100 / 1e3;
    split.advance(total, random() % 5, random() % 5);
    REQUIRE(split.user_seconds >= before.user_seconds);
    REQUIRE(split.system_seconds >= before.system_seconds);
    REQUIRE(split.user_seconds + split.system_seconds == doctest::Approx(total).epsilon(1e-12));
  }
}

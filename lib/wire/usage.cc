#include "wire/usage.h"

#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <ctime>

namespace udfmetrics::wire {

Usage OwnUsage() {
  uint64_t pages = 0;
  if (FILE* file = std::fopen("/proc/self/statm", "re")) {
    if (std::fscanf(file, "%*u %" SCNu64, &pages) != 1) pages = 0;
    std::fclose(file);
  }
  static_assert(CLOCKS_PER_SEC == 1'000'000);
  return {.cpu_micros = static_cast<uint64_t>(std::clock()),
          .resident_bytes = pages * static_cast<uint64_t>(sysconf(_SC_PAGESIZE))};
}

}  // namespace udfmetrics::wire

// The input is a saved state without its header and checksum, which a fuzzer could never match.
#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace udfmetrics;
  fuzz::Harness harness(static_cast<uint8_t>(size));
  try {
    harness.store.Load({reinterpret_cast<const char*>(data), size});
  } catch (const wire::Malformed&) {
    return 0;
  }
  harness.CheckAndEmpty();
  return 0;
}

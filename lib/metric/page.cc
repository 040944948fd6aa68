#include "metric/page.h"

#include <numeric>

namespace udfmetrics {
namespace {

bool HasFraction(double count, double sum) {
  return std::fabs(sum) < (kExactIntegers + 1) * count && std::fmod(sum, count) != 0;
}

// A plain load first: most pages are idle, and an exchange would take their cache line.
double TakeExtreme(std::atomic<double>& extreme, double none) {
  return extreme.load(std::memory_order_relaxed) == none ? none : extreme.exchange(none);
}

}  // namespace

Page Page::Take(int32_t index, PageCell& cell) {
  Page page{.index = index, .origin = cell.origin};
  for (size_t slot = 0; slot < kPageSlots; ++slot) {
    const Pair::Value bucket = cell.buckets[slot].Load();
    if (!(bucket[0] >= 1 && bucket[0] <= 0x1p53)) continue;  // empty, or from a damaged file
    page.counts[slot] = static_cast<uint64_t>(bucket[0]);
    page.sum += bucket[1];
    if (page.fractions == 0 && HasFraction(bucket[0], bucket[1])) page.fractions = 1;
  }
  page.squares = cell.squares.load();
  page.min = TakeExtreme(cell.min, PageCell::kNone);
  page.max = TakeExtreme(cell.max, -PageCell::kNone);
  return page;
}

uint64_t Page::Count() const { return std::accumulate(counts.begin(), counts.end(), uint64_t{0}); }

}  // namespace udfmetrics

#pragma once

#include <cstdint>

#include "metric/page.h"

namespace udfmetrics::test {

// The page of a distribution that has seen `value`, so many times.
inline Page PageWith(double value, uint64_t times = 1) {
  const int32_t key = KeyOf(value);
  PageCell cell(value);
  cell.Observe(SlotOf(key), value);
  Page page = Page::Take(PageOf(key), cell);
  page.counts[SlotOf(key)] = times;
  page.sum *= static_cast<double>(times);
  return page;
}

}  // namespace udfmetrics::test

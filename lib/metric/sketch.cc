#include "metric/sketch.h"

namespace udfmetrics {
namespace {

constexpr std::array<double, kKeysPerOctave> kOctaveBounds = [] {
  std::array<double, kKeysPerOctave> bounds{};
  for (size_t i = 0; i < bounds.size(); ++i) bounds[i] = detail::OctaveBound(static_cast<int>(i));
  return bounds;
}();

double UpperBound(int32_t key) {
  return std::ldexp(kOctaveBounds[static_cast<size_t>(key % kKeysPerOctave)],
                    (key / kKeysPerOctave) - (kKeyBias / kKeysPerOctave));
}

}  // namespace

Interval IntervalOf(int32_t key) {
  if (key > 0) return {UpperBound(key - 1), UpperBound(key)};
  if (key < 0) return {-UpperBound(-key), -UpperBound(-key - 1)};
  return {-kZeroThreshold, kZeroThreshold};
}

double Representative(int32_t key, bool integers) {
  const auto [low, high] = IntervalOf(key);
  const double middle = (low + high) / 2;
  const double whole = std::round(middle);
  return integers && std::fabs(whole) <= kExactIntegers && KeyOf(whole) == key ? whole : middle;
}

}  // namespace udfmetrics

#include "metric/readings.h"

#include <algorithm>
#include <cmath>

namespace udfmetrics {
namespace {

Number Plus(Number a, Number b) {
  int64_t sum = 0;
  const bool whole =
      a.is_integer() && b.is_integer() && !__builtin_add_overflow(a.integer(), b.integer(), &sum);
  return whole ? Number::Integer(sum) : Number::Real(a.real() + b.real());
}

bool Less(Number a, Number b) {
  return a.is_integer() && b.is_integer() ? a.integer() < b.integer() : a.real() < b.real();
}

}  // namespace

void Readings::Set(Owner owner, Number value) {
  const auto at = std::ranges::lower_bound(readings_, owner, {}, &Reading::owner);
  if (at == readings_.end() || at->owner != owner) {
    if (value.present()) readings_.insert(at, {owner, value, ++changes_});
  } else if (!value.present()) {
    readings_.erase(at);
  } else if (at->value != value) {
    *at = {owner, value, ++changes_};
  }
}

Number Readings::Get(Owner owner) const {
  const auto at = std::ranges::lower_bound(readings_, owner, {}, &Reading::owner);
  return at != readings_.end() && at->owner == owner ? at->value : Number{};
}

void Readings::Add(const Readings& other) {
  std::vector<Reading> oldest_first = other.readings_;
  std::ranges::sort(oldest_first, {}, &Reading::change);
  for (const Reading& reading : oldest_first) Set(reading.owner, reading.value);
}

Number Readings::Merged(Merge merge) const {
  Number result = readings_.empty() ? Number{} : readings_.front().value;
  uint64_t newest = 0;
  size_t used = 0;
  for (const auto& [owner, value, change] : readings_) {
    if (std::isnan(value.real())) continue;
    const bool first = used++ == 0;
    if (!first && (merge == Merge::kSum || merge == Merge::kMean)) {
      result = Plus(result, value);
    } else if (first || (merge == Merge::kMin && Less(value, result)) ||
               (merge == Merge::kMax && Less(result, value)) ||
               (merge == Merge::kLast && change > newest)) {
      result = value;
      newest = change;
    }
  }
  const bool divide = merge == Merge::kMean && used > 1;
  return divide ? Number::Real(result.real() / static_cast<double>(used)) : result;
}

bool Readings::IsValid() const {
  return std::ranges::adjacent_find(readings_, std::greater_equal{}, &Reading::owner) ==
             readings_.end() &&
         std::ranges::all_of(readings_, [](const Reading& reading) {
           return reading.value.present() && reading.value.tag <= Number::Tag::kReal;
         });
}

}  // namespace udfmetrics

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "metric/sketch.h"

namespace udfmetrics {

// One value for each page that is in use, sorted by page index.
template <typename Value>
class PageTable {
 public:
  Value& operator[](int32_t index) {
    Value* found = FindQuickly(index);
    return found != nullptr ? *found : Search(index);
  }
  // Finds, with no search, a page among the highest 64 indexes once operator[] has been used. For
  // any other it gives null.
  Value* FindQuickly(int32_t index) {
    const auto depth = static_cast<uint32_t>(top_ - index);
    if (depth >= 64 || (near_top_ >> depth & 1) == 0) return nullptr;
    return &(pages_.end() - CountBits(near_top_ << (63 - depth)))->second;
  }
  bool contains(int32_t index) const {
    return std::ranges::binary_search(pages_, index, {}, &Entry::first);
  }
  auto begin() const { return pages_.begin(); }
  auto end() const { return pages_.end(); }
  size_t bytes() const { return pages_.capacity() * sizeof(Entry); }

  // For tables of counts: adds `counts` to a page.
  void Add(int32_t index, const auto& counts) {
    Value& mine = (*this)[index];
    for (size_t slot = 0; slot < kPageSlots; ++slot) {
      mine[slot] += static_cast<typename Value::value_type>(counts[slot]);
    }
  }
  // For tables of counts: calls visit(key, count) for each bucket in use, ascending.
  void ForEachBucket(auto&& visit) const {
    for (const auto& [index, counts] : pages_) {
      for (size_t slot = 0; slot < kPageSlots; ++slot) {
        if (counts[slot] != 0) visit(KeyAt(index, slot), counts[slot]);
      }
    }
  }

  bool IsValid() const {
    return pages_.empty() ||
           (std::ranges::adjacent_find(pages_, std::greater_equal{}, &Entry::first) == end() &&
            pages_.front().first >= PageOf(-kMaxKey) && pages_.back().first <= PageOf(kMaxKey));
  }
  void Fields(auto&& visit) {
    near_top_ = 0;  // `visit` may replace the pages
    visit(pages_);
  }

 private:
  using Entry = std::pair<int32_t, Value>;

  // For plain x86-64, std::popcount is a call into libgcc, which costs a StatsD timer 5%.
  static ptrdiff_t CountBits(uint64_t bits) {
    constexpr uint64_t kEachByte = 0x0101010101010101;
    bits -= (bits >> 1) & (0x55 * kEachByte);
    bits = (bits & (0x33 * kEachByte)) + ((bits >> 2) & (0x33 * kEachByte));
    return static_cast<ptrdiff_t>((((bits + (bits >> 4)) & (0x0f * kEachByte)) * kEachByte) >> 56);
  }

  [[gnu::noinline]] Value& Search(int32_t index) {
    auto at = std::ranges::lower_bound(pages_, index, {}, &Entry::first);
    const bool is_new = at == pages_.end() || at->first != index;
    if (is_new) at = pages_.emplace(at, index, Value{});
    if (is_new || near_top_ == 0) {
      top_ = pages_.back().first;
      near_top_ = 0;
      for (auto page = pages_.rbegin(); page != pages_.rend() && top_ - page->first < 64; ++page) {
        near_top_ |= uint64_t{1} << (top_ - page->first);
      }
    }
    return at->second;
  }

  std::vector<Entry> pages_;
  uint64_t near_top_ = 0;  // bit n says that page `top_ - n` is in use; 0 if not known
  int32_t top_ = 0;
};

template <typename Count>
using Buckets = PageTable<std::array<Count, kPageSlots>>;

}  // namespace udfmetrics

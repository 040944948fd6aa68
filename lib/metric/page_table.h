#pragma once

#include <algorithm>
#include <array>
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
    auto at = std::ranges::lower_bound(pages_, index, {}, &Entry::first);
    if (at == pages_.end() || at->first != index) at = pages_.emplace(at, index, Value{});
    return at->second;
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
  void Fields(auto&& visit) { visit(pages_); }

 private:
  using Entry = std::pair<int32_t, Value>;
  std::vector<Entry> pages_;
};

template <typename Count>
using Buckets = PageTable<std::array<Count, kPageSlots>>;

}  // namespace udfmetrics

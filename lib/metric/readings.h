#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "metric/kind.h"
#include "metric/number.h"

namespace udfmetrics {

// One metric of one worker.
struct Owner {
  auto operator<=>(const Owner&) const = default;
  void Fields(auto&& visit) { visit(worker, id); }

  uint64_t worker = 0;
  uint32_t id = 0;
};

// The values that the owners of one gauge report.
class Readings {
 public:
  // An absent value removes the owner's reading.
  void Set(Owner owner, Number value);
  Number Get(Owner owner) const;
  void Add(const Readings& other);

  // Absent with no reading. NaN only if every reading is.
  Number Merged(Merge merge) const;

  bool empty() const { return readings_.empty(); }
  size_t bytes() const { return readings_.capacity() * sizeof(Reading); }
  bool IsValid() const;
  void Fields(auto&& visit) { visit(changes_, readings_); }

 private:
  struct Reading {
    void Fields(auto&& visit) { visit(owner, value, change); }

    Owner owner;
    Number value;
    uint64_t change = 0;  // what `changes_` became when it last changed
  };

  uint64_t changes_ = 0;
  std::vector<Reading> readings_;  // sorted by owner
};

}  // namespace udfmetrics

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "metric/kind.h"

namespace udfmetrics::config {

// Flink's `filter.includes` and `filter.excludes`. Cheap to copy; the default accepts everything.
class Filter {
 public:
  Filter() = default;
  // Each item is `scope[:name[,name...][:type[,type...]]]`. Throws std::invalid_argument.
  Filter(const std::vector<std::string>& includes, const std::vector<std::string>& excludes,
         char delimiter = '.');

  // `scope` is the logical scope as its uncleaned components.
  bool Accepts(const std::vector<std::string>& scope, std::string_view name, Kind kind) const;

  const std::vector<std::string>& includes() const { return includes_; }
  const std::vector<std::string>& excludes() const { return excludes_; }

 private:
  struct Patterns;
  std::vector<std::string> includes_ = {"*:*:*"};
  std::vector<std::string> excludes_;
  std::shared_ptr<const Patterns> patterns_;
};

}  // namespace udfmetrics::config

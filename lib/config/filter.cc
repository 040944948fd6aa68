#include "config/filter.h"

#include <re2/re2.h>
#include <utf8/cpp17.h>

#include <algorithm>
#include <stdexcept>

#include "config/words.h"

namespace udfmetrics::config {
namespace {

constexpr size_t kMostPatterns = 1000;
constexpr size_t kLongestPattern = 16'384;

std::string_view FlinkType(Kind kind) {
  return kind == Kind::kDistribution || kind == Kind::kSummary ? "histogram" : Name(kind);
}

// As in Flink, `*` and `,` are translated and the rest is a regular expression.
std::unique_ptr<RE2> CompileAlternatives(std::string_view text) {
  std::string expression;
  for (const char c : text) {
    if (c == '*') expression += '.';
    expression += c == ',' ? '|' : c;
  }
  RE2::Options options;
  options.set_log_errors(false);
  options.set_dot_nl(true);
  options.set_never_capture(true);
  options.set_max_mem(1 << 20);
  auto compiled = std::make_unique<RE2>(expression, options);
  if (!compiled->ok()) {
    throw std::invalid_argument(Quote(text) + " is not a valid pattern (" +
                                Split(compiled->error(), ':').front() +
                                "); put a backslash before a literal ( ) [ ] + or ?");
  }
  return compiled;
}

}  // namespace

class FilterPattern {
 public:
  explicit FilterPattern(const std::string& text) {
    if (text.size() > kLongestPattern) {
      throw std::invalid_argument("a pattern may have " + std::to_string(kLongestPattern) +
                                  " bytes at most");
    }
    Strings parts = Split(text, ':');
    while (parts.size() > 1 && parts.back().empty()) parts.pop_back();
    if (parts.size() > 3) {
      throw std::invalid_argument(Quote(text) + " has more parts than scope:name:type; " +
                                  "separate patterns with ';'");
    }
    parts.resize(3, "*");
    scope_ = CompileAlternatives(parts[0]);
    name_ = CompileAlternatives(parts[1]);
    if (parts[2] == "*") return;
    const Strings known = {"counter", "gauge", "meter", "histogram"};
    for (const auto& type : Split(parts[2], ',')) {
      types_.push_back(Lower(Trim(type)));
      if (std::ranges::count(known, types_.back()) == 0) {
        throw std::invalid_argument(Quote(type) + " is not one of the types " + Join(known, ", ") +
                                    " (a distribution is a histogram)");
      }
    }
  }

  bool Matches(const std::string& scope, const std::string& name, Kind kind) const {
    return (types_.empty() || std::ranges::count(types_, FlinkType(kind)) > 0) &&
           RE2::FullMatch(name, *name_) && RE2::FullMatch(scope, *scope_);
  }

 private:
  std::unique_ptr<RE2> scope_;
  std::unique_ptr<RE2> name_;
  Strings types_;  // empty: all
};

struct Filter::Patterns {
  std::vector<FilterPattern> includes;
  std::vector<FilterPattern> excludes;
  std::string delimiter;
};

Filter::Filter(const std::vector<std::string>& includes, const std::vector<std::string>& excludes,
               char delimiter)
    : includes_(includes), excludes_(excludes) {
  if (includes.size() + excludes.size() > kMostPatterns) {
    throw std::invalid_argument("a filter may have " + std::to_string(kMostPatterns) +
                                " patterns at most");
  }
  auto patterns = std::make_shared<Patterns>();
  for (const auto& text : includes) patterns->includes.emplace_back(text);
  for (const auto& text : excludes) patterns->excludes.emplace_back(text);
  patterns->delimiter = delimiter;
  patterns_ = std::move(patterns);
}

bool Filter::Accepts(const std::vector<std::string>& scope, std::string_view name,
                     Kind kind) const {
  if (!patterns_) return true;
  // Not even `*` matches bytes that are not UTF-8.
  const std::string joined = utf8::replace_invalid(Join(scope, patterns_->delimiter));
  const std::string own = utf8::replace_invalid(name);
  const auto matches = [&](const auto& pattern) { return pattern.Matches(joined, own, kind); };
  return std::ranges::none_of(patterns_->excludes, matches) &&
         std::ranges::any_of(patterns_->includes, matches);
}

}  // namespace udfmetrics::config

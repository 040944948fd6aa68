#include "ingest/statsd_line.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include "store/labels.h"

namespace udfmetrics::ingest {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kExactDigits = 15;
constexpr double kLowestRate = 1e-9;

// Returns what lies before the first `separator`, and leaves what follows it in `text`.
inline std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// Takes a short field, which ends at '|', or at a ':' that begins the line's next sample.
inline std::string_view TakeShortField(std::string_view& text, StatsdLine& line) {
  size_t size = 0;
  while (size < text.size() && text[size] != '|' && text[size] != ':') ++size;
  const std::string_view field(text.data(), size);
  const bool ends_sample = size < text.size() && text[size] == ':';
  text.remove_prefix(std::min(size + 1, text.size()));
  if (ends_sample) line.rest = std::exchange(text, {});
  return field;
}

const char* ParseStatsdType(std::string_view type, StatsdLine& line) {
  line.milliseconds = type == "ms";
  if (type == "c") {
    line.kind = Kind::kRealCounter;
  } else if (type == "g") {
    line.kind = Kind::kGauge;
  } else if (line.milliseconds || type == "h" || type == "d") {
    line.kind = Kind::kDistribution;
  } else if (type == "m") {
    line.kind = Kind::kMeter;
  } else {
    return type == "s" ? "sets are not supported" : "its type is not c, g, ms, h, d or m";
  }
  return nullptr;
}

void AddTags(std::string_view tags, char separator, StatsdIdentity& identity) {
  while (!tags.empty()) {
    std::string_view value = TakeUntil(tags, ',');
    if (separator == ':' && value.starts_with('#')) value.remove_prefix(1);
    const std::string_view key = TakeUntil(value, separator);
    if (key.empty() || value.empty()) {
      ++identity.incomplete_tags;
    } else {
      identity.labels.emplace_back(key, value);
    }
  }
}

}  // namespace

const char* ParseStatsdLine(std::string_view text, StatsdLine& line) {
  line.name = TakeUntil(text, ':');
  if (line.name.starts_with("_e{") || line.name.starts_with("_sc|")) {
    line.name = line.name.substr(0, line.name[1] == 'e' ? 2 : 3);
    return "events and service checks are not metrics";
  }
  if (line.name.empty()) return "it has no name";
  return ParseStatsdSample(text, line);
}

const char* ParseStatsdSample(std::string_view text, StatsdLine& line) {
  line.tags = {};
  line.rest = {};
  line.weight = 1;
  line.values = TakeUntil(text, '|');
  if (line.values.empty()) return "it has no value";
  if (const char* fault = ParseStatsdType(TakeShortField(text, line), line)) return fault;
  while (!text.empty()) {
    if (text[0] == '@') {
      double rate = 0;
      if (!ParseStatsdNumber(TakeShortField(text, line).substr(1), rate)) {
        return "its sample rate is not a number";
      }
      if (rate == 0) continue;  // some clients' way to say "not sampled"
      if (!(rate >= kLowestRate && rate <= 1)) return "its sample rate is not between 1e-9 and 1";
      line.weight = 1 / rate;
    } else if (const std::string_view field = TakeUntil(text, '|'); field.starts_with('#')) {
      line.tags = field.substr(1);
    }
  }
  return nullptr;
}

bool ParseStatsdNumber(std::string_view text, double& value) {
  if (!text.empty() && text.size() <= kExactDigits) {  // most values are short whole numbers
    int64_t whole = 0;
    size_t size = 0;
    for (; size < text.size() && text[size] >= '0' && text[size] <= '9'; ++size) {
      whole = (whole * 10) + (text[size] - '0');
    }
    value = static_cast<double>(whole);
    if (size == text.size()) return true;
  }
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc{} && stop == end;
}

std::string StatsdName(std::string_view text) {
  std::string name(text);
  const auto both_dashes = [](char a, char b) { return a == '-' && b == '-'; };
  name.erase(std::ranges::unique(name, both_dashes).begin(), name.end());
  name = store::CleanName(name, false);
  if (!name.empty() && name[0] >= '0' && name[0] <= '9') name.insert(0, 1, '_');
  return name;
}

StatsdIdentity IdentityOf(const StatsdLine& line) {
  StatsdIdentity identity;
  const std::string_view name = line.name;
  const size_t open = name.find('[');
  const size_t close = name.find(']', open);
  const size_t mark = open == kNowhere ? name.find_first_of(",#") : kNowhere;
  if (close != kNowhere) {
    identity.name.append(name.substr(0, open)).append(name.substr(close + 1));
    AddTags(name.substr(open + 1, close - open - 1), '=', identity);
  } else {
    identity.name = name.substr(0, mark);
    if (mark != kNowhere) AddTags(name.substr(mark + 1), '=', identity);
  }
  AddTags(line.tags, ':', identity);
  return identity;
}

}  // namespace udfmetrics::ingest

#include "ingest/statsd_writer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>

namespace udfmetrics::ingest {
namespace {

// One series may be spelled in many ways, so the store's own limits do not bound the cache.
constexpr size_t kSpellingsPerSeries = 2;
constexpr size_t kSpareSpellings = 16'384;
constexpr size_t kLongestMention = 100;

size_t MostSpellings(const store::Store& store) {
  return (kSpellingsPerSeries * store.size()) + kSpareSpellings;
}

// Null if `value` suits a metric of `kind`.
const char* ValueFault(const config::Statsd& settings, Kind kind, double value) {
  if (!IsObservable(value)) return "its value is not finite, or is too large";
  if (value >= 0) return nullptr;
  if (kind == Kind::kMeter) return "a meter cannot fall";
  if (kind == Kind::kRealCounter && !settings.datadog) {
    return "a counter cannot fall, unless udfmetrics.statsd.dialect is datadog";
  }
  return nullptr;
}

store::Series* StatsdSeries(store::Store& store, Kind kind, std::string_view name,
                            Variables labels) {
  for (auto& label : labels) label.first = StatsdName(label.first);
  std::ranges::reverse(labels);  // of two with one name, the later is to win
  return store.Unowned({.name = StatsdName(name), .kind = kind, .verbatim = true}, labels);
}

}  // namespace

StatsdWriter::StatsdWriter(store::Store& store, store::Refusals& refusals)
    : store_(store), refusals_(refusals), seed_(std::random_device{}() + uint64_t{1}) {}

void StatsdWriter::Write(std::string_view datagram) {
  now_ = store_.Advance();
  if (std::exchange(generation_, store_.generation()) != store_.generation()) known_.clear();
  StatsdLine line;
  while (!datagram.empty()) {
    std::string_view text = datagram.substr(0, datagram.find('\n'));
    datagram.remove_prefix(std::min(text.size() + 1, datagram.size()));
    if (text.ends_with('\r')) text.remove_suffix(1);
    if (text.empty()) continue;
    const char* fault = ParseStatsdLine(text, line);
    while (fault == nullptr) {
      WriteSample(line);
      if (line.rest.empty()) break;
      fault = ParseStatsdSample(line.rest, line);
    }
    if (fault != nullptr) Refuse(Refusal::kBadLine, line, fault);
  }
}

void StatsdWriter::WriteSample(const StatsdLine& line) {
  const config::Statsd& settings = store_.settings().statsd;
  Known* known = nullptr;  // a line without one good value makes no series
  for (size_t start = 0, end = 0; start <= line.values.size(); start = end + 1) {
    for (end = start; end < line.values.size() && line.values[end] != ':';) ++end;
    const std::string_view text(line.values.data() + start, end - start);
    double value = 0;
    if (!ParseStatsdNumber(text, value)) {
      Refuse(Refusal::kBadLine, line, "its value is not a number");
      continue;
    }
    if (const char* fault = ValueFault(settings, line.kind, value)) {
      Refuse(Refusal::kBadValue, line, fault);
      continue;
    }
    if (known == nullptr) known = &Resolve(line);
    if (known->series == nullptr) return;
    double weight = line.weight;
    if (weight != 1 && line.kind == Kind::kDistribution) {
      weight = std::max(std::round(line.weight + known->owed), 1.0);
      known->owed += static_cast<float>(line.weight - weight);
    }
    const bool relative = !settings.datadog && (text[0] == '+' || text[0] == '-');
    if (store_.Update(*known->series, line.milliseconds ? value / 1000 : value, weight, relative)) {
      known->second = static_cast<uint32_t>(now_ / 1000);
    }
  }
}

StatsdWriter::Known& StatsdWriter::Resolve(const StatsdLine& line) {
  const XXH128_hash_t name = XXH3_128bits_withSeed(line.name.data(), line.name.size(), seed_);
  const XXH128_hash_t tags = XXH3_128bits(line.tags.data(), line.tags.size());
  const Key key{name.low64 + tags.low64 + static_cast<uint64_t>(line.kind),
                name.high64 + tags.high64};
  const auto found = known_.find(key);
  const bool alive = found != known_.end() && now_ < (Time{found->second.second} * 1000) +
                                                         store_.settings().statsd.idle.count();
  return alive ? found->second : Learn(line, key);
}

StatsdWriter::Known& StatsdWriter::Learn(const StatsdLine& line, const Key& key) {
  StatsdIdentity identity = IdentityOf(line);
  if (StatsdName(identity.name).empty()) {
    Refuse(Refusal::kBadLine, line, "it has no name");
    return passing_ = {};
  }
  if (identity.incomplete_tags > 0) {
    refusals_.Add(Refusal::kBadLabel, '"' + StatsdName(identity.name.substr(0, kLongestMention)) +
                                          "\" has a tag that is not key:value, which is left out");
  }
  store::Series* series =
      StatsdSeries(store_, line.kind, identity.name, std::move(identity.labels));
  const Known known{.series = series, .second = static_cast<uint32_t>(now_ / 1000)};
  if (series == nullptr || store::IsOverflow(*series->scope)) return passing_ = known;
  if (known_.size() >= MostSpellings(store_)) known_.clear();
  return known_[key] = known;
}

void StatsdWriter::Sweep() {
  if (known_.size() > MostSpellings(store_)) known_ = decltype(known_)();
}

void StatsdWriter::Refuse(Refusal reason, const StatsdLine& line, std::string_view why) {
  refusals_.Add(reason, "a StatsD line for \"" + StatsdName(line.name.substr(0, kLongestMention)) +
                            "\" is dropped: " + std::string(why));
}

std::string WriteSentValue(store::Store& store, const SentValue& sent) {
  const auto refusal = [&sent](const std::string& why) {
    return std::runtime_error('"' + StatsdName(sent.name) + "\" is refused: " + why);
  };
  if (sent.kind != Kind::kRealCounter && sent.kind != Kind::kGauge && sent.kind != Kind::kMeter &&
      sent.kind != Kind::kDistribution) {
    throw refusal("its kind is not counter, gauge, meter or distribution");
  }
  if (StatsdName(sent.name).empty()) throw refusal("it has no name");
  if (const char* fault = ValueFault(store.settings().statsd, sent.kind, sent.value)) {
    throw refusal(fault);
  }
  store.Advance();
  store::Series* series = StatsdSeries(store, sent.kind, sent.name, sent.labels);
  if (series == nullptr) throw refusal("one of udfmetrics.limits.* is reached");
  if (series->family->info->conflicting) {
    throw refusal("another metric has that name, or one that it needs");
  }
  store.Update(*series, sent.value, 1, sent.relative);
  if (!store::IsOverflow(*series->scope)) return {};
  return "one of udfmetrics.limits.* is reached, so the value went to an overflow series";
}

}  // namespace udfmetrics::ingest

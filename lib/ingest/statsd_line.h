// The grammar of StatsD and DogStatsD:  name:value[:value...]|type[|@rate][|#key:value,...][|...]
#pragma once

#include <string>
#include <string_view>

#include "metric/kind.h"

namespace udfmetrics::ingest {

// Its views point into the text that was parsed.
struct StatsdLine {
  std::string_view name;    // with the tags of the InfluxDB, Librato or SignalFx style, if any
  std::string_view values;  // separated by ':', and not checked yet
  std::string_view tags;    // DogStatsD's, without the '#'
  std::string_view rest;    // `2|c` in `x:1|c:2|c`
  Kind kind = Kind::kRealCounter;
  bool milliseconds = false;
  double weight = 1;  // the inverse of the sample rate
};

// Both return null, or what is wrong.
const char* ParseStatsdLine(std::string_view text, StatsdLine& line);
// Parses what follows the name. `line.name` stays.
const char* ParseStatsdSample(std::string_view text, StatsdLine& line);

// A decimal number with an optional sign; it may be infinite or NaN. False for any other text.
// (GCC returns an optional<double> through a stalled load, which costs a twelfth of a line.)
bool ParseStatsdNumber(std::string_view text, double& value);

// A metric's or label's name as statsd_exporter spells it.
std::string StatsdName(std::string_view text);

struct StatsdIdentity {
  std::string name;
  Variables labels;            // as written
  size_t incomplete_tags = 0;  // left out, for lack of a key or value
};
StatsdIdentity IdentityOf(const StatsdLine& line);

}  // namespace udfmetrics::ingest

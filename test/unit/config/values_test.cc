#include "config/values.h"

#include "unit/config/support.h"

namespace udfmetrics::config {
namespace {

TEST_CASE("durations take Flink's units in any letter case") {
  const std::map<std::string, int64_t> cases = {{"120000", 120'000}, {"10s", 10'000},
                                                {"2min", 120'000},   {"5 MINUTE", 300'000},
                                                {"1 m", 60'000},     {"3 Seconds", 3'000},
                                                {"1 d", 86'400'000}, {"2 HOURS", 7'200'000},
                                                {"7 millis ", 7},    {"2000 µs", 2},
                                                {"3000000ns", 3},    {"PT1M30.5S", 90'500},
                                                {"P1D", 86'400'000}, {"0", 0}};
  for (const auto& [text, millis] : cases) {
    INFO(text);
    CHECK(ParseDuration(text, Millis(0)).count() == millis);
    CHECK(ParseDuration(ShowDuration(Millis(millis)), Millis(0)).count() == millis);
  }
  for (const char* text : {"", "s", "-1 s", "1.5 s", "1,000", "1 us", "1h30m", "P", "PT", "3651 d",
                           "99999999999999999999999"}) {
    INFO(text);
    CHECK_THROWS_AS(ParseDuration(text, Millis(0)), std::invalid_argument);
  }
}

TEST_CASE("sizes are powers of 1024") {
  CHECK(ParseSize("4096", 1) == 4096);
  CHECK(ParseSize("512 MB", 1) == size_t{512} << 20);
  CHECK(ParseSize("2Gi", 1) == size_t{2} << 30);
  CHECK_THROWS_AS(ParseSize("1.5 gb", 1), std::invalid_argument);
  CHECK_THROWS_AS(ParseSize("99999999 tb", 1), std::invalid_argument);
}

TEST_CASE("ports keep their order and lose repeats") {
  CHECK(ParsePorts("9260, 9249 - 9251,9250") == Ports{9260, 9249, 9250, 9251});
  CHECK(ShowPorts({9260, 9249, 9250, 9251}) == "9260,9249-9251");
  CHECK(ParsePorts("0-65535").size() == 65'536);
  for (const char* text : {"", "65536", "-1", "9250-9249", "9249-", "1-2-3", "92 49", ":9249"}) {
    INFO(text);
    CHECK_THROWS_AS(ParsePorts(text), std::invalid_argument);
  }
}

TEST_CASE("a socket mode is octal, bare or quoted") {
  for (const std::string mode : {"0660", "\"0660\"", "'0660'", "660", "0o660"}) {
    CHECK(SettingsOf(Own("udfmetrics.socket.mode: " + mode)).socket_mode == 0660);
  }
  CHECK(SettingsOf(Own("", {"udfmetrics.socket.mode=0666"})).socket_mode == 0666);
  for (const std::string mode : {"432", "0680", "rw-rw----", "4660"}) {
    CHECK(Has(ErrorOf(Own("udfmetrics.socket.mode: " + mode)), "octal"));
  }
}

TEST_CASE("lists are split at semicolons outside quotes") {
  CHECK(ParseList(" a ; 'b;c' ;\"d\"\"e\"") == Strings{"a", "b;c", "d\"e"});
  CHECK(ParseList("[a, '*:b']") == Strings{"a", "*:b"});
  CHECK(ParseList("[ab]*:n[0-9]") == Strings{"[ab]*:n[0-9]"});
  const Strings odd = {"it's", "a;b", "[x]"};
  CHECK(ParseList(ShowList(odd)) == odd);
  CHECK_THROWS_AS(ParseList("'open"), std::invalid_argument);
}

TEST_CASE("a map is a text, a YAML map or sub-keys") {
  const Variables expected = {{"env", "prod"}, {"url", "a:1"}};
  for (const std::string value :
       {": env:prod,url:'a:1'", ": \"{env: prod, url: 'a:1'}\"", ":\n  env: prod\n  url: a:1",
        ".env: prod\nmetrics.reporter.prom.scope.variables.additional.url: a:1"}) {
    const Inputs inputs = Own("metrics.reporter.prom.scope.variables.additional" + value);
    CHECK(SettingsOf(inputs).prometheus.additional_variables == expected);
  }
  CHECK(ParseMap(ShowMap(expected)) == expected);
  CHECK_THROWS_AS(ParseMap("a:b:c"), std::invalid_argument);
}

TEST_CASE("a host is a name or an address") {
  const auto host = [](const std::string& text) {
    return Own("", {"metrics.reporter.prom.host=" + text});
  };
  CHECK(SettingsOf(host("tm-0.flink")).prometheus.host == "tm-0.flink");
  CHECK(SettingsOf(host("[::1]")).prometheus.host == "::1");
  CHECK(SettingsOf(host("::")).prometheus.host == "::");
  CHECK(Has(ErrorOf(host("localhost:9249")), "no scheme, port or path"));
  CHECK(Has(ErrorOf(host("")), "expected a host"));
}

TEST_CASE("rules keep their order and set only what they name") {
  const Settings settings = SettingsOf(Own(R"(
udfmetrics.rules:
  z: {match: "*:depth*", except: "*:depth2", merge: MAX, help: "Depth, in “records”"}
  a: {match: "*", as-histogram: true, lowest-power: -2, window: 1 min}
)"));
  REQUIRE(settings.rules.size() == 2);
  const Rule& first = settings.rules[0];
  CHECK(first.match.Accepts({"x"}, "depth1", Kind::kGauge));
  CHECK_FALSE(first.match.Accepts({"x"}, "depth2", Kind::kGauge));
  CHECK(first.merge == Merge::kMax);
  CHECK(first.help == "Depth, in “records”");
  CHECK_FALSE((first.as_histogram || first.window || first.lowest_power));
  const Rule& second = settings.rules[1];
  CHECK(second.as_histogram == true);
  CHECK(second.lowest_power == -2);
  CHECK(second.highest_power == kDefaultHighestPower);
  CHECK(second.window == Millis(60'000));
  CHECK_FALSE(second.merge);
}

}  // namespace
}  // namespace udfmetrics::config

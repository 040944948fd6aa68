#include "metric/rate.h"

#include "unit/catch.h"

namespace udfmetrics {

TEST_CASE("a steady meter reads its rate at any age, and 0 a span after its last event") {
  constexpr Time kBorn = 1'234'567;
  Rate rate(60'000, kBorn);
  for (Time now = kBorn + 1000; now <= kBorn + 120'000; now += 1000) {
    rate.Add(10, now - 1000, now);
    REQUIRE(rate.PerSecond(now) == Approx(10).epsilon(0.001));
  }
  CHECK(rate.PerSecond(kBorn + 150'000) == Approx(5).epsilon(0.001));
  CHECK(rate.PerSecond(kBorn + 190'000) == 0);
}

TEST_CASE("events that were reported late are spread over the time they took") {
  Rate rate(60'000, 1000);
  rate.Add(36'000, 1000, 3'601'000);
  CHECK(rate.PerSecond(3'601'000) == Approx(10).epsilon(0.001));
}

TEST_CASE("a meter younger than a second is not read as a burst") {
  Rate rate(60'000, 5000);
  rate.Add(1, 5000, 5001);
  CHECK(rate.PerSecond(5001) == 1);
}

TEST_CASE("rates of different spans add up") {
  Rate minute(60'000, 0);
  Rate two_minutes(120'000, 0);
  minute.Add(3000, 0, 300'000);
  two_minutes.Add(6000, 0, 300'000);
  minute.Add(two_minutes, 300'000);
  CHECK(minute.PerSecond(300'000) == Approx(30).epsilon(0.001));
}

}  // namespace udfmetrics

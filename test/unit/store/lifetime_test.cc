#include "unit/store/rig.h"

namespace udfmetrics::store {
namespace {

constexpr Time kLinger = 120'000;

void SendAllKinds(Rig& rig, uint64_t worker, const wire::Group& root) {
  rig.Send(worker, root, Named(2, 1, "c"), Named(3, 1, "g", Kind::kGauge),
           Named(4, 1, "m", Kind::kMeter), Named(5, 1, "d", Kind::kDistribution), wire::Total{2, 5},
           Reads(3, 9), wire::Total{4, 1}, Saw(5, 2));
}

}  // namespace

TEST_CASE("series stay for the linger time after their last owner, and then go whole") {
  Rig rig;
  SendAllKinds(rig, 1, Root(1));
  rig.Pass(10 * kLinger);
  rig.Exit(1);
  rig.Pass(kLinger - 1);
  CHECK(rig.Scrape().at("c") == 5);
  CHECK(rig.Scrape().at("g") == 9);
  rig.Pass(1);
  CHECK(rig.Scrape().empty());
  CHECK(rig.store.size() == 0);
}

TEST_CASE("a gauge goes at once if its worker crashed or another owner lives") {
  Rig rig;
  for (const uint64_t worker : {1, 2}) SendAllKinds(rig, worker, Root(1));
  CHECK(rig.Scrape().at("g") == 18);
  rig.Exit(1);
  CHECK(rig.Scrape().at("g") == 9);
  rig.Exit(2, Leaving::kCrashed);
  CHECK_FALSE(rig.Scrape().contains("g"));
  CHECK(rig.Scrape().at("c") == 10);
}

TEST_CASE("closing one handle keeps the series, and its late updates count") {
  Rig rig;
  rig.Send(1, Root(1), Named(2, 1, "rejected"), Root(3), Named(4, 3, "rejected"), wire::Total{2, 1},
           wire::Total{4, 5}, wire::Close{1}, wire::Total{2, 2});
  rig.Pass(3 * kLinger);
  CHECK(rig.Scrape() == Samples{{"rejected", 7}});
  CHECK(rig.store.Join(1).groups.size() == 1);
  rig.Connect(1);
  rig.Send(1, Root(1), Named(2, 1, "rejected"), wire::Total{2, 2});
  CHECK(rig.Scrape() == Samples{{"rejected", 7}});
}

TEST_CASE("a meter keeps its count and rate through a cut connection") {
  Rig rig;
  rig.Send(1, Root(1), Named(2, 1, "m", Kind::kMeter));
  for (uint64_t second = 1; second <= 120; ++second) {
    rig.Pass(1000);
    if (second == 90) rig.store.Suspend(rig.store.Join(1), Leaving::kCrashed);
    if (second >= 90 && second < 100) continue;
    if (second == 100) rig.Send(1, Root(1), Named(2, 1, "m", Kind::kMeter));
    rig.Send(1, wire::Total{2, 10 * second}, wire::Sync{});
  }
  CHECK(rig.Scrape().at("m") == Approx(10).epsilon(0.001));
  rig.Pass(70'000);
  CHECK(rig.Scrape() == Samples{{"m", 0}, {"m_count", 1200}});
}

TEST_CASE("nothing lowers a meter's count") {
  Rig rig;
  rig.Send(1, Root(1), Named(2, 1, "m", Kind::kMeter), wire::Total{2, 5, 2},
           Named(3, 1, "m", Kind::kMeter), wire::PolledTotal{3, 4}, wire::PolledTotal{3, 1});
  CHECK(rig.Scrape().at("m_count") == 9);
}

TEST_CASE("of what Flink removes, only the totals at operator scope linger") {
  Rig rig;
  rig.Connect(1, wire::Hello::kFlinkReporter);
  SendAllKinds(rig, 1, Root(1));
  rig.Send(1, wire::Group{.id = 6, .path = {"taskmanager", "job", "task"}}, Named(7, 6, "bytes"));
  for (const uint32_t id : {2, 3, 4, 5, 7}) rig.Send(1, wire::Remove{id});
  CHECK(rig.Scrape() == Samples{{"c", 5}, {"m_count", 1}, {"d_count", 1}});
}

TEST_CASE("what a reconnecting worker does not declare again is gone") {
  Rig rig;
  rig.Send(1, Root(1), Named(2, 1, "old"), Named(3, 1, "kept"), wire::PolledTotal{3, 4});
  rig.Connect(1);
  rig.Send(1, Root(1), Named(3, 1, "kept"), wire::PolledTotal{3, 3}, wire::Sync{});
  rig.Pass(kLinger);
  CHECK(rig.Scrape() == Samples{{"kept", 3}});
}

TEST_CASE("a worker that returns after its series expired is served again") {
  Rig rig;
  rig.Send(1, Root(1), Named(2, 1, "c"), wire::Total{2, 5});
  rig.store.Suspend(rig.store.Join(1), Leaving::kCrashed);
  rig.Pass(kLinger);
  CHECK(rig.Scrape().empty());
  rig.Connect(1);
  rig.Send(1, Root(1), Named(2, 1, "c"), wire::Total{2, 6});
  CHECK(rig.Scrape() == Samples{{"c", 6}});
}

TEST_CASE("a group waits for its scope, then moves whole") {
  config::Settings settings = ShortNaming();
  settings.expects_plugin = true;
  Rig rig(settings);
  SendAllKinds(rig, 1, Root(1, {{"job", "guess"}}, 7));
  CHECK(rig.Scrape().empty());
  rig.Pass(5000);
  const Samples pending = rig.Scrape();
  CHECK(pending.at(R"(c{job="guess",udfmetrics_pending="7"})") == 5);
  if (GENERATE(false, true)) rig.store.Load(rig.Saved());

  SECTION("while its worker lives") {
    rig.Send(2, wire::Resolve{7, {{"job", "j"}}});
    const Samples resolved = rig.Scrape();
    CHECK(resolved.size() == pending.size());
    CHECK(resolved.at(R"(g{job="j"})") == 9);
    CHECK(resolved.at(R"(m{job="j"})") == Approx(0.2));
    rig.Send(1, wire::Total{2, 6});
    rig.Send(2, wire::End{7});
  }
  SECTION("after its worker died") {
    rig.Send(1, wire::Total{2, 6});
    rig.Exit(1, Leaving::kCrashed);
    rig.Send(2, wire::Resolve{7, {{"job", "j"}}});
  }
  CHECK(rig.Scrape() ==
        Samples{{R"(c{job="j"})", 6}, {R"(m_count{job="j"})", 1}, {R"(d_count{job="j"})", 1}});
  rig.Pass(kLinger);
  CHECK(rig.store.size() == 0);
}

TEST_CASE("with no plugin a group is served at once, and a shared series never falls") {
  Rig rig;
  for (const uint64_t worker : {1, 2})
    rig.Send(worker, Root(1, {}, worker), Named(2, 1, "c"), wire::Total{2, 5});
  CHECK(rig.Scrape() == Samples{{"c", 10}});
  rig.Send(3, wire::Resolve{1, {{"job", "j"}}});
  rig.store.Settle();
  rig.Send(1, wire::Total{2, 6});
  CHECK(rig.Scrape() == Samples{{"c", 10}, {R"(c{job="j"})", 1}});
}

}  // namespace udfmetrics::store

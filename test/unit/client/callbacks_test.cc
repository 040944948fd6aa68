#include "client/callbacks.h"

#include <deque>

#include "unit/client/support.h"

namespace udfmetrics::client {
namespace {

std::mutex interpreter_lock;  // stands for the GIL
std::atomic<int> batches{0};

struct Gauges {
  ~Gauges() {
    Unblock();
    for (const auto& callback : added) {
      callbacks.Remove(*callback, /*keep_value=*/false);
      callbacks.Release(*callback);
    }
  }

  GaugeCell& Add(std::string_view name, std::function<Reading()> call) {
    added.push_back(callbacks.Add(name, &cells.emplace_back(), std::move(call)));
    return cells.back();
  }
  GaugeCell& AddGood() {
    return Add("good", [] { return Reading{Number::Integer(7)}; });
  }
  GaugeCell& AddHanging() {
    return Add("hangs", [this] {
      ++hung_calls;
      blocked.wait(true);
      return Reading{Number::Integer(1)};
    });
  }
  void Unblock() {
    blocked = false;
    blocked.notify_all();
  }
  std::vector<wire::Refused> Refusals() {
    std::string frames;
    diagnostics.Drain(false, frames);
    return All<wire::Refused>(frames);
  }
  // Repeats rounds until `cell` has a value.
  void Reach(const GaugeCell& cell) {
    const auto deadline = Clock::now() + std::chrono::seconds(20);
    while (!cell.Get().present() && Clock::now() < deadline) callbacks.RunRound();
    REQUIRE(cell.Get().present());
  }

  Diagnostics& diagnostics = Keep<Diagnostics>();
  Callbacks& callbacks = Keep<Callbacks>(
      diagnostics, +[](const std::function<void()>& batch) {
        {
          const std::lock_guard wait_for_it(interpreter_lock);
        }
        ++batches;
        batch();
      });
  std::deque<GaugeCell> cells;
  std::vector<std::shared_ptr<Callback>> added;
  std::atomic<bool> blocked{true};
  std::atomic<int> hung_calls{0};
};

TEST_CASE_METHOD(Gauges, "many gauges are one batch") {
  for (int i = 0; i < 1000; ++i) AddGood();
  const int before = batches;
  callbacks.RunRound();
  CHECK(batches == before + 1);
  CHECK(cells.back().Get() == Number::Integer(7));
}

TEST_CASE_METHOD(Gauges, "a failing gauge is absent and counted") {
  GaugeCell& bad = Add("bad", [] { return Reading{.failure = "why"}; });
  const GaugeCell& good = AddGood();
  bad.Set(Number::Integer(1));
  callbacks.RunRound();
  CHECK_FALSE(bad.Get().present());
  CHECK(good.Get() == Number::Integer(7));
  const auto refusals = Refusals();
  REQUIRE(refusals.size() == 1);
  CHECK(refusals[0].reason == Refusal::kGaugeFailed);
  CHECK(refusals[0].metric + refusals[0].detail == "badwhy");
}

TEST_CASE_METHOD(Gauges, "a hung gauge is not called again until it returns") {
  const GaugeCell& hung = AddHanging();
  const GaugeCell& good = AddGood();
  for (int round = 0; round < 3; ++round) callbacks.RunRound();
  CHECK(hung_calls == 1);
  CHECK_FALSE(hung.Get().present());
  CHECK(good.Get().present());
  const auto refusals = Refusals();
  REQUIRE(refusals.size() == 1);
  CHECK(refusals[0].reason == Refusal::kGaugeHung);
  CHECK(refusals[0].count == 3);
  Unblock();
  Reach(hung);
}

TEST_CASE_METHOD(Gauges, "many hung gauges neither prolong a round nor starve the others") {
  for (int i = 0; i < 12; ++i) AddHanging();
  const GaugeCell& good = AddGood();
  callbacks.RunRound();
  CHECK(hung_calls <= 6);
  Reach(good);
  CHECK(hung_calls == 12);
}

TEST_CASE_METHOD(Gauges, "the worker's own call stands in for one that fails or hangs") {
  const GaugeCell& bad = Add("bad", [] { return Reading{.failure = "wrong thread"}; });
  const GaugeCell& hung = AddHanging();
  for (const auto& callback : added) callbacks.RecordOwnCall(*callback, {Number::Real(0.25)});
  callbacks.RunRound();
  CHECK(bad.Get() == Number::Real(0.25));
  CHECK(hung.Get() == Number::Real(0.25));
  CHECK(Refusals().empty());
}

TEST_CASE_METHOD(Gauges, "while the interpreter is locked, gauges keep their values") {
  GaugeCell& good = AddGood();
  good.Set(Number::Integer(1));
  {
    const std::lock_guard held(interpreter_lock);
    callbacks.RunRound();
    const auto start = Clock::now();
    callbacks.RunRound();
    CHECK(Clock::now() - start < kRoundDeadline);
  }
  CHECK(good.Get() == Number::Integer(1));
  CHECK(Refusals().empty());
  good.Set({});
  Reach(good);
}

}  // namespace
}  // namespace udfmetrics::client

// The cost of a thread-safe update from C++, beside prometheus-cpp. cpp_updates.py runs it.
#include <benchmark/benchmark.h>
#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/summary.h>
#include <udfmetrics/client.h>

#include <cmath>
#include <cstdint>
#include <random>
#include <thread>
#include <vector>

namespace {

// Like latencies in milliseconds, and too many for the branch predictor to learn.
const std::vector<double>& Values() {
  static const std::vector<double> values = [] {
    std::mt19937 random(1);
    std::lognormal_distribution<double> latency(4, 1);
    std::vector<double> drawn(65536);
    for (double& value : drawn) value = latency(random);
    return drawn;
  }();
  return values;
}

std::vector<double> Bounds() {
  std::vector<double> bounds(14);
  for (size_t i = 0; i < bounds.size(); ++i) bounds[i] = std::ldexp(1, static_cast<int>(i));
  return bounds;
}

// Times `update(value)`, and checks that `count()` grew by the number of calls.
void Measure(benchmark::State& state, auto update, auto count) {
  const std::vector<double>& values = Values();
  const auto before = static_cast<int64_t>(count());
  while (state.KeepRunningBatch(std::ssize(values))) {
    for (const double value : values) update(value);
  }
  if (static_cast<int64_t>(count()) - before != static_cast<int64_t>(state.iterations())) {
    state.SkipWithError("the total is wrong");
  }
  state.counters["total"] = static_cast<double>(count());
}

// Times `increment()` while a second thread does nothing but call it too.
void MeasureContended(benchmark::State& state, auto increment, auto count) {
  const auto before = static_cast<int64_t>(count());
  int64_t theirs = 0;
  {
    const std::jthread rival([&](const std::stop_token& stop) {
      int64_t calls = 0;
      for (; !stop.stop_requested(); ++calls) increment();
      theirs = calls;
    });
    for ([[maybe_unused]] const auto turn : state) increment();
  }
  if (static_cast<int64_t>(count()) - before != theirs + static_cast<int64_t>(state.iterations())) {
    state.SkipWithError("the total is wrong");
  }
}

void OurContended(benchmark::State& state) {
  const auto counter = udfmetrics::MetricGroup().GetCounter("OurContended");
  MeasureContended(state, [&] { counter.Inc(); }, [&] { return counter.GetCount(); });
}

void PeerContended(benchmark::State& state) {
  prometheus::Counter counter;
  MeasureContended(state, [&] { counter.Increment(); }, [&] { return counter.Value(); });
}

void OurCounter(benchmark::State& state) {
  const auto counter = udfmetrics::MetricGroup().GetCounter("OurCounter");
  Measure(state, [&](double) { counter.Inc(); }, [&] { return counter.GetCount(); });
}

void OurDistribution(benchmark::State& state) {
  const auto sizes = udfmetrics::MetricGroup().GetDistribution("OurDistribution");
  Measure(state, [&](double value) { sizes.Update(value); }, [&] { return sizes.GetCount(); });
}

void OurHistogram(benchmark::State& state) {
  const auto sizes = udfmetrics::MetricGroup().GetHistogram("OurHistogram", Bounds());
  Measure(state, [&](double value) { sizes.Update(value); }, [&] { return sizes.GetCount(); });
}

void PeerCounter(benchmark::State& state) {
  prometheus::Counter counter;
  Measure(state, [&](double) { counter.Increment(); }, [&] { return counter.Value(); });
}

void PeerHistogram(benchmark::State& state) {
  prometheus::Histogram sizes(Bounds());
  Measure(
      state, [&](double value) { sizes.Observe(value); },
      [&] { return sizes.Collect().histogram.sample_count; });
}

void PeerSummary(benchmark::State& state) {
  // Flink's six quantiles, each with a tenth of its tail as the allowed error.
  prometheus::Summary::Quantiles quantiles;
  for (const double quantile : {0.5, 0.75, 0.95, 0.98, 0.99, 0.999}) {
    quantiles.emplace_back(quantile, (1 - quantile) / 10);
  }
  prometheus::Summary sizes(quantiles);
  Measure(
      state, [&](double value) { sizes.Observe(value); },
      [&] { return sizes.Collect().summary.sample_count; });
}

BENCHMARK(OurContended);
BENCHMARK(PeerContended);
BENCHMARK(OurCounter);
BENCHMARK(OurDistribution);
BENCHMARK(OurHistogram);
BENCHMARK(PeerCounter);
BENCHMARK(PeerHistogram);
BENCHMARK(PeerSummary);

}  // namespace

BENCHMARK_MAIN();

// Random sequences of operations, against a model that only adds numbers up.
#include <random>

#include "unit/store/rig.h"

namespace udfmetrics::store {
namespace {

constexpr Time kModelLinger = 10'000;

class Simulation {
 public:
  explicit Simulation(uint64_t seed)
      : random_(seed),
        rig_({.naming = config::Naming::kShort, .linger = config::Millis(kModelLinger)}) {}

  void Step() {
    const uint64_t slot = Below(4);
    ModelWorker& worker = workers_[slot];
    if (worker.id == 0) worker.id = ++newest_worker_;
    const uint64_t choice = Below(100);
    if (choice < 15 || worker.metrics.empty()) return Declare(worker);
    ModelMetric& metric = worker.metrics[Below(worker.metrics.size())];
    if (choice < 70) return Update(worker, metric);
    if (choice < 76) return Remove(worker, metric);
    if (choice < 82) return Reconnect(worker);
    if (choice < 87) return Exit(worker, choice % 2 == 0);
    if (choice < 92) return rig_.store.Load(rig_.Saved());
    rig_.Pass(static_cast<Time>(Below(kModelLinger)));
    std::erase_if(series_, [this](const auto& entry) {
      return entry.second.owners == 0 && entry.second.left + kModelLinger <= rig_.now;
    });
  }

  Samples Expected() const {
    Samples samples;
    for (const auto& [key, series] : series_) {
      if (series.kind != Kind::kGauge) samples[key] = series.total;
      if (series.farewell) samples[key] = *series.farewell;
    }
    for (const auto& [slot, worker] : workers_) {
      for (const ModelMetric& metric : worker.metrics) {
        if (metric.kind == Kind::kGauge && metric.up > 0 && !metric.removed) {
          samples[metric.key] += static_cast<double>(metric.up);
        }
      }
    }
    return samples;
  }

  Samples Served() {
    Samples samples = rig_.Scrape();
    // Rates and windows move with time, and have tests of their own.
    std::erase_if(samples, [](const auto& entry) {
      return (entry.first.starts_with("m{") || entry.first.starts_with("d_m") ||
              entry.first.starts_with("d_stddev"));
    });
    return samples;
  }

 private:
  struct ModelMetric {
    uint32_t id;
    Kind kind;
    std::string scope;
    std::string key;
    uint64_t up = 0;
    uint64_t down = 0;
    bool removed = false;
  };
  struct ModelWorker {
    uint64_t id = 0;
    std::vector<ModelMetric> metrics;
  };
  struct ModelSeries {
    Kind kind = Kind::kCounter;
    double total = 0;
    int owners = 0;
    Time left = 0;
    std::optional<double> farewell;
  };

  uint64_t Below(uint64_t bound) { return random_() % bound; }

  void SendDeclaration(const ModelWorker& worker, const ModelMetric& metric) {
    rig_.Send(worker.id, Root(metric.id - 1, {{"s", metric.scope}}),
              Named(metric.id, metric.id - 1, metric.key.substr(0, 1), metric.kind));
  }

  void SendValue(const ModelWorker& worker, const ModelMetric& metric) {
    if (metric.kind == Kind::kDistribution)
      return rig_.Send(worker.id, Saw(metric.id, 3, metric.up));
    if (metric.kind != Kind::kGauge)
      return rig_.Send(worker.id, wire::Total{metric.id, metric.up, metric.down});
    if (metric.up > 0) rig_.Send(worker.id, Reads(metric.id, static_cast<int64_t>(metric.up)));
  }

  void Declare(ModelWorker& worker) {
    const uint64_t which = Below(4);
    const auto kind = static_cast<Kind>(which + 1);
    const std::string scope = std::to_string(Below(3));
    const std::string key =
        std::array{"c", "m_count", "g", "d_count"}[which] + ("{s=\"" + scope) + "\"}";
    worker.metrics.push_back(
        {static_cast<uint32_t>((2 * worker.metrics.size()) + 2), kind, scope, key});
    SendDeclaration(worker, worker.metrics.back());
    ModelSeries& series = series_[key];
    series = {kind, series.total, series.owners + 1};
  }

  void Update(const ModelWorker& worker, ModelMetric& metric) {
    const ModelMetric before = metric;
    const uint64_t amount = Below(100) + 1;
    const bool decrement = metric.kind == Kind::kCounter && Below(4) == 0;
    (decrement ? metric.down : metric.up) += amount;
    if (!metric.removed)
      series_[metric.key].total += (decrement ? -1 : 1) * static_cast<double>(amount);
    SendValue(worker, metric);
    if (metric.kind != Kind::kGauge && Below(3) == 0) SendValue(worker, before);  // overtaken
  }

  void Leave(ModelMetric& metric, bool cleanly) {
    if (std::exchange(metric.removed, true)) return;
    ModelSeries& series = series_[metric.key];
    series.left = rig_.now;
    if (--series.owners == 0 && cleanly && metric.kind == Kind::kGauge && metric.up > 0) {
      series.farewell = static_cast<double>(metric.up);
    }
  }

  void Remove(const ModelWorker& worker, ModelMetric& metric) {
    rig_.Send(worker.id, wire::Remove{metric.id});
    Leave(metric, true);
  }

  // As from a cell file, which still holds what was removed.
  void Reconnect(const ModelWorker& worker) {
    rig_.Connect(worker.id, wire::Hello::kHasCellFile);
    for (const ModelMetric& metric : worker.metrics) SendDeclaration(worker, metric);
    for (const ModelMetric& metric : worker.metrics) SendValue(worker, metric);
  }

  void Exit(ModelWorker& worker, bool cleanly) {
    rig_.Exit(worker.id, cleanly ? Leaving::kCleanly : Leaving::kCrashed);
    for (ModelMetric& metric : worker.metrics) Leave(metric, cleanly);
    worker = {};
  }

  std::mt19937_64 random_;
  Rig rig_;
  uint64_t newest_worker_ = 0;
  std::map<uint64_t, ModelWorker> workers_;
  std::map<std::string, ModelSeries> series_;
};

}  // namespace

TEST_CASE("the store agrees with a simple model after every operation") {
  const uint64_t seed = GENERATE(range(1, 41));
  Simulation simulation(seed);
  for (int step = 0; step < 400; ++step) {
    simulation.Step();
    INFO("seed " << seed << ", step " << step);
    REQUIRE(simulation.Served() == simulation.Expected());
  }
}

}  // namespace udfmetrics::store

// Serves a worker's existing prometheus-cpp Registry through the daemon, in place of an Exposer.
// The worker links prometheus-cpp::core itself.
//
//   auto registry = std::make_shared<prometheus::Registry>();
//   const udfmetrics::PrometheusBridge bridge(registry);
#pragma once

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>
#include <udfmetrics/importer.h>

#include <array>
#include <charconv>
#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace udfmetrics {

// Collects `source` at each scrape and once more when it is destroyed. Series keep their names and
// labels, and gain `labels`. Counters and histograms are summed over workers, and gauges follow
// `merge`. A summary's quantiles cannot be merged, so each is served as the workers' maximum.
class PrometheusBridge {
 public:
  explicit PrometheusBridge(std::shared_ptr<const prometheus::Collectable> source,
                            Variables labels = {}, GaugeMerge merge = GaugeMerge::kSum)
      : importer_([source = std::move(source), labels = std::move(labels), merge](Samples& out) {
          for (const prometheus::MetricFamily& family : source->Collect()) {
            for (const prometheus::ClientMetric& metric : family.metric) {
              Samples::Series series{family.name, family.help, labels};
              for (const auto& label : metric.label) {
                series.labels.emplace_back(label.name, label.value);
              }
              Import(family.type, metric, std::move(series), merge, out);
            }
          }
        }) {}

 private:
  static void Import(prometheus::MetricType type, const prometheus::ClientMetric& metric,
                     Samples::Series series, GaugeMerge merge, Samples& out) {
    switch (type) {
      case prometheus::MetricType::Counter:
        return out.Counter(series, metric.counter.value);
      case prometheus::MetricType::Gauge:
        return out.Gauge(series, metric.gauge.value, merge);
      case prometheus::MetricType::Untyped:
        return out.Gauge(series, metric.untyped.value, merge);
      case prometheus::MetricType::Histogram:
        return ImportHistogram(metric.histogram, series, out);
      case prometheus::MetricType::Summary:
        return ImportSummary(metric.summary, std::move(series), out);
      default: {  // Info, which prometheus-cpp has from version 1.1
        const std::string name = std::string(series.name) + "_info";
        series.name = name;
        return out.Gauge(series, 1, GaugeMerge::kMax);
      }
    }
  }

  static void ImportHistogram(const prometheus::ClientMetric::Histogram& histogram,
                              const Samples::Series& series, Samples& out) {
    std::vector<double> bounds;
    std::vector<uint64_t> counts;
    uint64_t below = 0;
    for (const auto& bucket : histogram.bucket) {
      if (!std::isfinite(bucket.upper_bound)) continue;
      bounds.push_back(bucket.upper_bound);
      counts.push_back(bucket.cumulative_count - std::exchange(below, bucket.cumulative_count));
    }
    counts.push_back(histogram.sample_count - below);
    out.Histogram(series, bounds, counts, histogram.sample_sum);
  }

  static void ImportSummary(const prometheus::ClientMetric::Summary& summary,
                            Samples::Series series, Samples& out) {
    const std::string name(series.name);
    out.Counter({name + "_count", series.help, series.labels},
                static_cast<double>(summary.sample_count));
    out.Counter({name + "_sum", series.help, series.labels}, summary.sample_sum);
    series.labels.emplace_back("quantile", "");
    for (const auto& quantile : summary.quantile) {
      std::array<char, 32> text{};
      char* end = std::to_chars(text.data(), text.data() + text.size(), quantile.quantile).ptr;
      series.labels.back().second.assign(text.data(), end);
      out.Gauge(series, quantile.value, GaugeMerge::kMax);
    }
  }

  Importer importer_;
};

}  // namespace udfmetrics

#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "store/snapshot.h"

namespace udfmetrics::expose {

// Adds the counters and gauges that a prometheus-cpp Registry collected, under their own names
// and labels. Families of other types are left out.
void AppendCollected(const std::vector<prometheus::MetricFamily>& families,
                     store::Snapshot& snapshot);

}  // namespace udfmetrics::expose

// The Python face of the client's nodes. Each node has one object, which it keeps for good.
#pragma once

#include <array>
#include <vector>

// clang-format off
#include "python/support.h"
// clang-format on

#include "client/nodes.h"
#include "client/registry.h"

namespace udfmetrics::python {

struct MetricObject {
  PyObject base;
  client::MetricNode* node;
  uint32_t index;      // the node's, one load nearer
  PyObject* callable;  // a gauge's, or null
};

void AddMetricClasses(PyObject* module);
MetricObject& ObjectOf(client::MetricNode& node);
// What `Metric._totals` returns.
PyObject* NewTotals(Kind kind, const client::Totals& totals);

// Makes a callable the gauge's source, or sets the gauge to a value.
void SetGaugeSource(MetricObject& gauge, PyObject* source);
// Calls the gauge's callable on this thread.
client::Reading CallGauge(MetricObject& gauge);

void AddGroupClass(PyObject* module);
// Throws Raised if `object` is no MetricGroup.
client::GroupNode& NodeOfGroup(PyObject* object);
// A new reference.
PyObject* NewGroupReference(client::GroupNode& node);

// What `__reduce__` returns for a group, or for a metric in it, and the function that undoes it.
PyObject* Reduce(const client::GroupNode& group, const client::MetricNode* metric);
PyObject* Restore(PyObject& module, Call call);

}  // namespace udfmetrics::python

#pragma once

#include "python/support.h"

namespace udfmetrics::python {

// Adds _Udf and _count_log_record to the module; udfmetrics/_native.pyi describes them.
void AddHealth(PyObject* module);

}  // namespace udfmetrics::python

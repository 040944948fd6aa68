// Two ways to read the stacks of the interpreter's threads.
#pragma once

#include <pthread.h>

#include <functional>
#include <string>
#include <vector>

#include "wire/stacks.h"

namespace udfmetrics::python {

struct ThreadStack {
  pthread_t thread{};
  std::string name;                   // empty if `threading` does not know it
  std::vector<wire::CodeLine> lines;  // innermost first
};

// The threads that are in Python code and that `wanted` accepts. Needs the GIL, runs no Python
// code, and throws Raised.
std::vector<ThreadStack> ReadThreads(const std::function<bool(pthread_t)>& wanted);

// Once, when the module loads. Throws Raised.
void PrepareReadingWithoutGil();
// For when the GIL cannot be had. It gives no names, and nothing if it fails.
std::vector<ThreadStack> ReadThreadsWithoutGil();

}  // namespace udfmetrics::python

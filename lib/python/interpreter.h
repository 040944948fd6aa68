// Lets the client's threads into the interpreter for as long as that is safe.
#pragma once

#include <functional>

namespace udfmetrics::python {

// Runs `work` with the GIL, or not at all once the interpreter has begun to exit.
void WithGil(const std::function<void()>& work);

// Those of `sys`. They need the GIL, and throw Raised.
double SwitchInterval();
void SetSwitchInterval(double seconds);

// Arranges for the gauges to be called a last time at exit, after which WithGil does nothing.
void WatchInterpreterExit();

}  // namespace udfmetrics::python

#include "python/interpreter.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "client/registry.h"
#include "python/support.h"

namespace udfmetrics::python {
namespace {

std::atomic<bool> exiting{false};
std::atomic<int> entering{0};  // threads between their look at `exiting` and having the GIL

// A thread asks for the GIL only after an undisturbed wait of the switch interval, 5 ms. Code that
// lets go of it for a moment more often than that restarts the wait, and takes it back first, for
// as long as it runs. So the interval is short while we wait. From Python 3.12 on, only the GIL's
// holder can set it.
#if PY_VERSION_HEX < 0x030c0000
constexpr unsigned long kUrgentMicros = 150;
std::atomic<unsigned long> usual_micros{kUrgentMicros};

void BeginUrgentWait() {
  if (const unsigned long micros = _PyEval_GetSwitchInterval(); micros > kUrgentMicros) {
    usual_micros = micros;
    _PyEval_SetSwitchInterval(kUrgentMicros);
  }
}

void EndUrgentWait() {
  if (_PyEval_GetSwitchInterval() == kUrgentMicros) _PyEval_SetSwitchInterval(usual_micros);
}
#else
void BeginUrgentWait() {}
void EndUrgentWait() {}
#endif

PyObject* AtInterpreterExit(PyObject& /*self*/) {
  PyThreadState* state = PyEval_SaveThread();
  client::Registry::Get().FinishCallbacks();
  exiting = true;
  while (entering > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
  PyEval_RestoreThread(state);
  Py_RETURN_NONE;
}

}  // namespace

void WithGil(const std::function<void()>& work) {
  ++entering;
  if (exiting) {
    --entering;
    return;
  }
  BeginUrgentWait();
  const PyGILState_STATE state = PyGILState_Ensure();
  EndUrgentWait();
  --entering;
  work();
  PyGILState_Release(state);  // not from a destructor: a thread that Python ends has no GIL
}

void WatchInterpreterExit() {
  static PyMethodDef handler = PlainMethod<PyObject, AtInterpreterExit>("_at_exit", nullptr);
  const Ref atexit(PyImport_ImportModule("atexit"));
  const Ref function(PyCFunction_New(&handler, Py_None));
  const Ref registered(PyObject_CallMethod(atexit.get(), "register", "O", function.get()));
  pthread_atfork(nullptr, nullptr, [] {
    entering = 0;
    EndUrgentWait();
  });
}

}  // namespace udfmetrics::python

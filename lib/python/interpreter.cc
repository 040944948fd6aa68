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
  const PyGILState_STATE state = PyGILState_Ensure();
  --entering;
  work();
  PyGILState_Release(state);  // not from a destructor: a thread that Python ends has no GIL
}

void WatchInterpreterExit() {
  static PyMethodDef handler = PlainMethod<PyObject, AtInterpreterExit>("_at_exit", nullptr);
  const Ref atexit(PyImport_ImportModule("atexit"));
  const Ref function(PyCFunction_New(&handler, Py_None));
  const Ref registered(PyObject_CallMethod(atexit.get(), "register", "O", function.get()));
  pthread_atfork(nullptr, nullptr, [] { entering = 0; });
}

}  // namespace udfmetrics::python

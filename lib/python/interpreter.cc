#include "python/interpreter.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <mutex>
#include <thread>

#include "client/registry.h"
#include "python/support.h"

#if PY_VERSION_HEX >= 0x030c0000 && PY_VERSION_HEX < 0x030f0000
// Py_AddPendingCall for any thread, not only the main one. Its own header is not valid C++.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int _PyEval_AddPendingCall(PyInterpreterState*, int (*)(void*), void*, int);
#endif

namespace udfmetrics::python {
namespace {

std::atomic<bool> exiting{false};
std::atomic<int> entering{0};  // threads between their look at `exiting` and having the GIL
std::mutex asking;             // keeps a fork from copying a lock of Python's that we hold

// A thread asks for the GIL only after an undisturbed wait of the switch interval, 5 ms. Code that
// lets go of it for a moment more often than that restarts the wait, and takes it back first, for
// as long as it runs. So the interval is short while we wait.
constexpr unsigned long kUrgentMicros = 150;
std::atomic<unsigned long> usual_micros{kUrgentMicros};

#if PY_VERSION_HEX < 0x030c0000
unsigned long SwitchMicros() { return _PyEval_GetSwitchInterval(); }
void SetSwitchMicros(unsigned long micros) { _PyEval_SetSwitchInterval(micros); }
#else
// These need the GIL. A failure leaves the interval as it is.
unsigned long SwitchMicros() {
  unsigned long micros = 0;
  Quietly([&] { micros = std::lround(SwitchInterval() * 1e6); });
  return micros;
}

void SetSwitchMicros(unsigned long micros) {
  Quietly([=] { SetSwitchInterval((static_cast<double>(micros) + 0.5) / 1e6); });  // it truncates
}
#endif

void ShortenInterval() {
  if (const unsigned long micros = SwitchMicros(); micros > kUrgentMicros) {
    usual_micros = micros;
    SetSwitchMicros(kUrgentMicros);
  }
}

void EndUrgentWait() {
  if (SwitchMicros() == kUrgentMicros) SetSwitchMicros(usual_micros);
}

#if PY_VERSION_HEX < 0x030c0000
void BeginUrgentWait() { ShortenInterval(); }
#elif PY_VERSION_HEX < 0x030f0000
// Only the GIL's holder can set the interval, so it is asked to.
void BeginUrgentWait() {
  static std::atomic<bool> asked{false};
  const auto shorten = [](void* /*unused*/) {
    asked = false;
    if (entering > 0) ShortenInterval();
    return 0;
  };
  const std::lock_guard lock(asking);
  if (asked.exchange(true)) return;
  if (_PyEval_AddPendingCall(PyInterpreterState_Main(), shorten, nullptr, 0) != 0) asked = false;
}
#else
void BeginUrgentWait() {}
#endif

PyObject* AfterForkInChild(PyObject& /*self*/) {
  EndUrgentWait();
  Py_RETURN_NONE;
}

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

double SwitchInterval() {
  const Ref interval(PyObject_CallNoArgs(Checked(PySys_GetObject("getswitchinterval"))));
  return PyFloat_AsDouble(interval.get());
}

void SetSwitchInterval(double seconds) {
  const Ref done(
      PyObject_CallFunction(Checked(PySys_GetObject("setswitchinterval")), "d", seconds));
}

void WatchInterpreterExit() {
  static PyMethodDef handler = PlainMethod<PyObject, AtInterpreterExit>("_at_exit", nullptr);
  const Ref atexit(PyImport_ImportModule("atexit"));
  const Ref function(PyCFunction_New(&handler, Py_None));
  const Ref registered(PyObject_CallMethod(atexit.get(), "register", "O", function.get()));

  static PyMethodDef in_child = PlainMethod<PyObject, AfterForkInChild>("_after_fork", nullptr);
  const Ref os(PyImport_ImportModule("os"));
  const Ref register_at_fork(PyObject_GetAttrString(os.get(), "register_at_fork"));
  const Ref when(Py_BuildValue("{sN}", "after_in_child", PyCFunction_New(&in_child, Py_None)));
  const Ref done(PyObject_VectorcallDict(register_at_fork.get(), nullptr, 0, when.get()));
  pthread_atfork([] { asking.lock(); }, [] { asking.unlock(); },
                 [] {
                   entering = 0;
                   asking.unlock();
                 });
}

}  // namespace udfmetrics::python

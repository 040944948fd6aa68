// The wrappers that report a UDF's calls. They are native, so they add no frame to a traceback.
#include "python/health.h"

#include <structmember.h>

#include <cstddef>
#include <utility>

#include "python/objects.h"
#include "python/udf.h"

namespace udfmetrics::python {
namespace {

struct UdfObject {
  PyObject base;
  Udf* udf;
};

// Stands in for `inner`, and forwards the attributes that it does not have itself.
struct Wrapper {
  PyObject base;
  PyObject* inner;
  PyObject* owner;  // the UdfObject that keeps `udf` alive
  Udf* udf;
};

struct FunctionWrapper {
  Wrapper wrapper;
  vectorcallfunc call;
  bool counted;
  bool only_starts;  // a call runs none of its code, but returns a generator or coroutine
};

// Wraps the generator or coroutine that a call returned: the UDF's code runs as it is resumed.
struct StepsWrapper {
  Wrapper wrapper;
  Udf::Progress progress;
  int64_t created;  // a timed coroutine's, whose latency includes what it awaits
  bool ended;
};

PyTypeObject* udf_type = nullptr;
PyTypeObject* function_wrapper_type = nullptr;
PyTypeObject* steps_wrapper_type = nullptr;
PyObject* spare_steps = nullptr;  // the memory of a freed StepsWrapper, as each record needs one

template <typename T>
T& As(PyObject* object) {
  return *reinterpret_cast<T*>(object);
}

// The caller sets all but the Wrapper.
template <typename T>
T& NewWrapper(PyTypeObject* type, PyObject* inner, PyObject* owner) {
  PyObject* object = type == steps_wrapper_type && spare_steps != nullptr
                         ? PyObject_Init(std::exchange(spare_steps, nullptr), type)
                         : Checked(PyObject_GC_New(PyObject, type));
  auto& wrapper = As<Wrapper>(object);
  wrapper.inner = NewReference(inner);
  wrapper.owner = NewReference(owner);
  wrapper.udf = As<UdfObject>(owner).udf;
  PyObject_GC_Track(object);
  return As<T>(object);
}

void FreeInstance(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

void FreeWrapper(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Py_DECREF(As<Wrapper>(self).inner);
  Py_DECREF(As<Wrapper>(self).owner);
  if (Py_TYPE(self) != steps_wrapper_type || spare_steps != nullptr) return FreeInstance(self);
  spare_steps = self;
  Py_DECREF(steps_wrapper_type);
}

int VisitWrapper(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(As<Wrapper>(self).inner);
  return 0;
}

PyObject* ForwardAttribute(PyObject* self, PyObject* name) {
  for (const char* own : {"send", "throw", "close", "__next__", "__iter__", "__await__"}) {
    if (Py_TYPE(self) == steps_wrapper_type && PyUnicode_CompareWithASCIIString(name, own) == 0) {
      return PyObject_GenericGetAttr(self, name);
    }
  }
  return PyObject_GetAttr(As<Wrapper>(self).inner, name);
}

PyObject* ForwardRepr(PyObject* self) { return PyObject_Repr(As<Wrapper>(self).inner); }

inline bool HasSteps(PyObject* result) {
  return result != nullptr && (PyGen_CheckExact(result) || PyCoro_CheckExact(result));
}

bool OnlyStarts(PyObject* function) {
  if (PyMethod_Check(function)) function = PyMethod_GET_FUNCTION(function);
  return PyFunction_Check(function) && (As<PyCodeObject>(PyFunction_GET_CODE(function)).co_flags &
                                        (CO_GENERATOR | CO_COROUTINE)) != 0;
}

PyObject* CallFunction(PyObject* self, PyObject* const* arguments, size_t count, PyObject* names) {
  const auto& function = As<FunctionWrapper>(self);
  const Wrapper& wrapper = function.wrapper;
  Udf& udf = *wrapper.udf;
  const auto step = [&] { return PyObject_Vectorcall(wrapper.inner, arguments, count, names); };
  if (!udf.attached()) [[unlikely]] {
    return step();
  }
  return Translated([&] {
    Udf::Progress progress = function.counted ? udf.CountCall() : Udf::Progress{};
    PyObject* result = function.only_starts
                           ? step()
                           : udf.Run(progress, step, [](PyObject* /*result*/) { return true; });
    if (HasSteps(result)) {
      const Ref inner(result);
      auto& steps = NewWrapper<StepsWrapper>(steps_wrapper_type, result, wrapper.owner);
      steps.progress = progress;
      steps.created = progress.timed && PyCoro_CheckExact(result) ? Nanos(CLOCK_MONOTONIC) : 0;
      steps.ended = false;
      return &steps.wrapper.base;
    }
    if (progress.timed) udf.RecordLatency(progress.precise);
    if (result == nullptr) udf.RecordException();
    return result;
  });
}

// `step` resumes the generator or coroutine, and returns null once that has ended.
PyObject* Resume(StepsWrapper& self, auto&& step) {
  if (self.ended) return step();
  Udf& udf = *self.wrapper.udf;
  PyObject* result = udf.Run(self.progress, step, [](PyObject* got) { return got == nullptr; });
  if (result != nullptr) return result;
  self.ended = true;
  if (self.progress.timed) {
    udf.RecordLatency(self.created != 0 ? Nanos(CLOCK_MONOTONIC) - self.created
                                        : self.progress.precise);
  }
  if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_StopIteration) == 0) {
    udf.RecordException();
  }
  return nullptr;
}

PyObject* ResumeBy(StepsWrapper& self, const char* method, Call call) {
  const Ref bound(PyObject_GetAttrString(self.wrapper.inner, method));
  return Resume(self, [&] {
    return PyObject_Vectorcall(bound.get(), call.arguments, call.count, call.keywords);
  });
}

PyObject* SendStep(StepsWrapper& self, Call call) { return ResumeBy(self, "send", call); }
PyObject* ThrowStep(StepsWrapper& self, Call call) { return ResumeBy(self, "throw", call); }
PyObject* CloseSteps(StepsWrapper& self, Call call) { return ResumeBy(self, "close", call); }

PyObject* NextStep(PyObject* object) {
  return Translated([&self = As<StepsWrapper>(object)] {
    PyObject* inner = self.wrapper.inner;
    if (PyGen_CheckExact(inner)) {
      return Resume(self, [inner] { return Py_TYPE(inner)->tp_iternext(inner); });
    }
    PyObject* none = Py_None;
    return SendStep(self, {&none, 1, nullptr});
  });
}

PyObject* NewUdf(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  return Translated([&] {
    PyObject* name = nullptr;
    if (PyArg_ParseTuple(arguments, "U", &name) == 0) throw Raised{};
    const Ref object(PyType_GenericAlloc(type, 0));
    As<UdfObject>(object.get()).udf = new Udf(TextOf(name));
    return NewReference(object.get());
  });
}

void FreeUdf(PyObject* self) {
  delete As<UdfObject>(self).udf;
  FreeInstance(self);
}

PyObject* AttachUdf(UdfObject& self, Call call) {
  self.udf->Attach(NodeOfGroup(call.Bind<1>({"attach", {"root"}, 1, 1})[0]));
  Py_RETURN_NONE;
}

PyObject* WrapFunction(UdfObject& self, Call call) {
  const auto [function, counted] = call.Bind<2>({"wrap", {"function", "counted"}, 2, 2});
  auto& made = NewWrapper<FunctionWrapper>(function_wrapper_type, function, &self.base);
  made.call = CallFunction;
  made.counted = counted == Py_True;
  made.only_starts = OnlyStarts(function);
  return &made.wrapper.base;
}

PyObject* CountLog(PyObject& /*module*/, Call call) {
  const std::optional<Number> level =
      NumberOf(call.Bind<1>({"_count_log_record", {"level"}, 1, 1})[0]);
  if (level && level->is_integer()) Udf::CountLogRecord(level->integer());
  Py_RETURN_NONE;
}

template <typename Target>
PyType_Slot Slot(int number, Target* target) {
  return {number, reinterpret_cast<void*>(target)};
}

PyTypeObject* NewType(const char* name, size_t size, unsigned long flags,
                      std::vector<PyType_Slot> slots) {
  slots.emplace_back();
  PyType_Spec spec{name, static_cast<int>(size), 0,
                   static_cast<unsigned>(Py_TPFLAGS_DEFAULT | flags), slots.data()};
  return reinterpret_cast<PyTypeObject*>(Checked(PyType_FromSpec(&spec)));
}

PyTypeObject* NewWrapperType(const char* name, size_t size, unsigned long flags,
                             std::vector<PyType_Slot> slots) {
  slots.insert(slots.end(),
               {Slot(Py_tp_dealloc, FreeWrapper), Slot(Py_tp_traverse, VisitWrapper),
                Slot(Py_tp_getattro, ForwardAttribute), Slot(Py_tp_repr, ForwardRepr)});
  PyTypeObject* type = NewType(name, size, flags | Py_TPFLAGS_HAVE_GC, std::move(slots));
  type->tp_new = nullptr;  // Python code cannot make one
  return type;
}

}  // namespace

void AddHealth(PyObject* module) {
  static std::array functions = {Method<PyObject, CountLog>("_count_log_record", nullptr),
                                 PyMethodDef{}};
  static std::array udf = {Method<UdfObject, AttachUdf>("attach", nullptr),
                           Method<UdfObject, WrapFunction>("wrap", nullptr), PyMethodDef{}};
  static std::array steps = {Method<StepsWrapper, SendStep>("send", nullptr),
                             Method<StepsWrapper, ThrowStep>("throw", nullptr),
                             Method<StepsWrapper, CloseSteps>("close", nullptr), PyMethodDef{}};
  static std::array members = {
      PyMemberDef{"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionWrapper, call), READONLY},
      PyMemberDef{}};

  udf_type = NewType(
      "udfmetrics._native._Udf", sizeof(UdfObject), 0,
      {Slot(Py_tp_new, NewUdf), Slot(Py_tp_dealloc, FreeUdf), Slot(Py_tp_methods, udf.data())});
  function_wrapper_type = NewWrapperType(
      "udfmetrics._native._Function", sizeof(FunctionWrapper), Py_TPFLAGS_HAVE_VECTORCALL,
      {Slot(Py_tp_call, PyVectorcall_Call), Slot(Py_tp_members, members.data())});
  steps_wrapper_type =
      NewWrapperType("udfmetrics._native._Steps", sizeof(StepsWrapper), 0,
                     {Slot(Py_tp_iter, PyObject_SelfIter), Slot(Py_am_await, PyObject_SelfIter),
                      Slot(Py_tp_iternext, NextStep), Slot(Py_tp_methods, steps.data())});
  if (PyModule_AddType(module, udf_type) != 0 ||
      PyModule_AddFunctions(module, functions.data()) != 0) {
    throw Raised{};
  }
  Udf::Install();
}

}  // namespace udfmetrics::python

// The module udfmetrics._native; udfmetrics/_native.pyi describes it.
#include "python/health.h"
#include "python/interpreter.h"
#include "python/objects.h"
#include "python/sampler.h"
#include "python/threads.h"
#include "wire/frames.h"

namespace udfmetrics::python {
namespace {

Variables VariablesOf(PyObject* mapping) {
  Variables variables;
  const Ref items(PyMapping_Items(mapping));
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(items.get()); ++i) {
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    if (PyArg_ParseTuple(PyList_GET_ITEM(items.get(), i), "OO", &name, &value) == 0) throw Raised{};
    variables.emplace_back(TextOf(name), TextOf(value));
  }
  return variables;
}

bool IsSet(PyObject* flag) {
  const int truth = flag == nullptr ? 0 : PyObject_IsTrue(flag);
  if (truth < 0) throw Raised{};
  return truth != 0;
}

PyObject* SharedGroup(PyObject& /*module*/, Call call) {
  const auto [variables] = call.Bind<1>({"_shared_group", {"variables"}, 1, 1});
  return NewGroupReference(client::Registry::Get().Root({.variables = VariablesOf(variables)}));
}

PyObject* RootGroup(PyObject& /*module*/, Call call) {
  const auto [variables, token, merge, verbatim, offline] = call.Bind<5>(
      {"_root_group", {"variables", "token", "default_merge", "verbatim", "offline"}, 1, 3});
  client::RootOptions options{.variables = VariablesOf(variables), .shared = false};
  if (token != nullptr) options.token = PyLong_AsUnsignedLongLong(token);
  if (PyErr_Occurred() != nullptr) throw Raised{};
  if (merge != nullptr) options.default_merge = MergeOf(merge);
  if (IsSet(verbatim)) options.flags = wire::Metric::kVerbatimName;
  options.offline = IsSet(offline);
  return NewGroupReference(client::Registry::Get().Root(std::move(options)));
}

PyObject* SetNote(PyObject& /*module*/, Call call) {
  const auto [key, text] = call.Bind<2>({"_set_note", {"key", "text"}, 2, 2});
  const std::string name = TextOf(key);
  client::Registry::Get().diagnostics().SetNote(name, TextOf(text));
  Py_RETURN_NONE;
}

PyObject* CreateModule() {
  static std::array functions = {Method<PyObject, SharedGroup>("_shared_group", nullptr),
                                 Method<PyObject, RootGroup>("_root_group", nullptr),
                                 Method<PyObject, SetNote>("_set_note", nullptr),
                                 Method<PyObject, Restore>("_restore", nullptr), PyMethodDef{}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "udfmetrics._native",
                                "The extension over the C++ client.", -1, functions.data()};
  const Ref module(PyModule_Create(&definition));
  if (PyModule_AddStringConstant(module.get(), "__version__", UDFMETRICS_VERSION) != 0) {
    throw Raised{};
  }
  client::Registry::Get().Bind("python", WithGil);
  AddMetricClasses(module.get());
  AddGroupClass(module.get());
  AddHealth(module.get());
  PrepareReadingWithoutGil();
  client::Registry::Get().diagnostics().SetHandler(AnswerStackRequest);
  WatchInterpreterExit();
  return NewReference(module.get());
}

}  // namespace
}  // namespace udfmetrics::python

PyMODINIT_FUNC PyInit__native() {
  return udfmetrics::python::Translated(udfmetrics::python::CreateModule);
}

// clang-format off
#include "python/support.h"
#include "python/threads.h"
// clang-format on

#include <frameobject.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <sstream>

#include "client/system.h"
#include "metric/text.h"

namespace udfmetrics::python {
namespace {

constexpr size_t kDeepestStack = 256;
constexpr size_t kLongestCodeName = 500;

// The signal handler of `faulthandler`, which prints all stacks to the standard error. It allocates
// nothing and takes no lock.
void (*dump_stacks)(int signal) = nullptr;
int DumpSignal() { return SIGRTMAX - 1; }

// A collection would run finalizers on this thread, and inside sys._current_frames can deadlock.
class CollectorPause {
#if PY_VERSION_HEX >= 0x030a0000  // before that, looking at frames makes none
 public:
  CollectorPause() = default;
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;
  ~CollectorPause() {
    if (was_on_) PyGC_Enable();
  }

 private:
  bool was_on_ = PyGC_Disable() != 0;
#endif
};

// With its class where the interpreter tells that, but not with the functions around it.
std::string FunctionName(const PyCodeObject& code) {
#if PY_VERSION_HEX >= 0x030b0000
  constexpr std::string_view kLocals = "<locals>.";
  const std::string name = TextOf(code.co_qualname);
  const size_t locals = name.rfind(kLocals);
  return locals == std::string::npos ? name : name.substr(locals + kLocals.size());
#else
  return TextOf(code.co_name);
#endif
}

std::vector<wire::CodeLine> LinesOf(PyObject* innermost) {
  std::vector<wire::CodeLine> lines;
  auto* frame = reinterpret_cast<PyFrameObject*>(innermost);
  while (frame != nullptr && lines.size() < kDeepestStack) {
    PyCodeObject* code = PyFrame_GetCode(frame);
    Py_DECREF(code);  // the frame keeps it
    lines.push_back({Shorten(FunctionName(*code), kLongestCodeName),
                     Shorten(TextOf(code->co_filename), kLongestCodeName),
                     static_cast<uint32_t>(std::max(0, PyFrame_GetLineNumber(frame)))});
    frame = PyFrame_GetBack(frame);
    Py_XDECREF(frame);  // its thread keeps it, and cannot run
  }
  return lines;
}

// The public way to a name runs Python code and takes a lock.
std::string ThreadName(PyObject* identity) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), "threading");
  if (module == nullptr) return "";
  const Ref active(PyObject_GetAttrString(module, "_active"));
  PyObject* thread = PyDict_GetItem(active.get(), identity);
  if (thread == nullptr) return "";
  return Shorten(TextOf(Ref(PyObject_GetAttrString(thread, "_name")).get()), kLongestCodeName);
}

// Reading frames without the GIL can crash, so a copy of the process does it. The copy runs no fork
// handler and raises no SIGCHLD.
std::string DumpInCopy() {
  client::Descriptor file;
  file.Reset(memfd_create("udfm-stacks", MFD_CLOEXEC));
  if (!file || dump_stacks == nullptr) return "";
  const auto copy = static_cast<pid_t>(syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
  if (copy == 0) {
    for (const int fault : {SIGBUS, SIGSEGV}) std::signal(fault, _exit);
    dup2(file.get(), STDERR_FILENO);
    dump_stacks(DumpSignal());
    _exit(0);
  }
  if (copy < 0 || waitpid(copy, nullptr, __WALL) != copy) return "";
  std::string text(static_cast<size_t>(std::max<off_t>(0, lseek(file.get(), 0, SEEK_END))), '\0');
  return pread(file.get(), text.data(), text.size(), 0) > 0 ? text : "";
}

}  // namespace

// The handler is only borrowed: the signal gets its old disposition back, and is never sent.
void PrepareReadingWithoutGil() {
  struct sigaction before{};
  struct sigaction installed{};
  sigaction(DumpSignal(), nullptr, &before);
  const Ref module(PyImport_ImportModule("faulthandler"));
  const Ref done(PyObject_CallMethod(module.get(), "register", "ii", DumpSignal(), STDERR_FILENO));
  sigaction(DumpSignal(), &before, &installed);
  if (installed.sa_handler != before.sa_handler) dump_stacks = installed.sa_handler;
}

std::vector<ThreadStack> ReadThreads(const std::function<bool(pthread_t)>& wanted) {
  [[maybe_unused]] const CollectorPause pause;
  const Ref frames(PyObject_CallNoArgs(Checked(PySys_GetObject("_current_frames"))));
  std::vector<ThreadStack> threads;
  PyObject* identity = nullptr;
  PyObject* frame = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(frames.get(), &at, &identity, &frame) != 0;) {
    const pthread_t thread = PyLong_AsUnsignedLong(identity);
    if (wanted(thread)) threads.push_back({thread, ThreadName(identity), LinesOf(frame)});
  }
  return threads;
}

// Thread 0x00007f3a5c1fe6c0 (most recent call first):
//   File "job.py", line 12 in eval
std::vector<ThreadStack> ReadThreadsWithoutGil() {
  constexpr std::string_view kThread = "Thread 0x";
  constexpr std::string_view kFile = "  File \"";
  constexpr std::string_view kLine = "\", line ";
  constexpr std::string_view kFunction = " in ";
  std::vector<ThreadStack> threads;
  std::istringstream dump(DumpInCopy());
  for (std::string row; std::getline(dump, row);) {
    const size_t line = row.rfind(kLine);
    const size_t function = row.find(kFunction, line);
    if (row.starts_with(kThread)) {
      threads.push_back({.thread = std::strtoul(&row[kThread.size()], nullptr, 16)});
    } else if (!threads.empty() && row.starts_with(kFile) && function != std::string::npos) {
      threads.back().lines.push_back(
          {row.substr(function + kFunction.size()), row.substr(kFile.size(), line - kFile.size()),
           static_cast<uint32_t>(std::strtoul(&row[line + kLine.size()], nullptr, 10))});
    }
  }
  std::erase_if(threads, [](const ThreadStack& thread) { return thread.lines.empty(); });
  return threads;
}

}  // namespace udfmetrics::python

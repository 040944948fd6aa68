#include "client/system.h"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <thread>

namespace udfmetrics::client {

bool StartThread(const char* name, std::function<void()> work) {
  sigset_t blocked;
  sigfillset(&blocked);
  // A fault belongs to the thread that made it, and a JVM in this process relies on handling some.
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP}) sigdelset(&blocked, fault);
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  bool started = true;
  try {
    std::thread([name, work = std::move(work)] {
      pthread_setname_np(pthread_self(), name);
      work();
    }).detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

}  // namespace udfmetrics::client

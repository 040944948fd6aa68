// clang-format off
#include "python/udf.h"
#include "python/sampler.h"
// clang-format on

#include <algorithm>
#include <condition_variable>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>

#include "client/system.h"
#include "python/interpreter.h"
#include "python/threads.h"

namespace udfmetrics::python {
namespace {

using client::Clock;

constexpr std::chrono::seconds kGilPatience{1};
constexpr int kMeanPauseMicros = 10'000;
// With the usual 5 ms, samples would gather where the code lets go of the GIL of its own accord.
constexpr double kSamplingSwitchInterval = 0.0002;
constexpr size_t kMostStackEntries = 1'000'000;  // lines in all stacks together
constexpr size_t kMostCodeLines = 10'000;
constexpr int kMostSamplers = 16;  // each that waits for the GIL keeps a thread

std::atomic<int> samplers{0};

// Merges the stacks that it is given.
class Recording {
 public:
  // `micros` is the time that the sample stands for. Without it, the stack is kept by itself.
  void Add(ThreadStack thread, const std::vector<RunningCall>& calls,
           std::optional<int64_t> micros) {
    wire::Stack stack;
    if (const auto call = std::ranges::find(calls, thread.thread, &RunningCall::thread);
        call != calls.end()) {
      stack = {.udf = call->udf,
               .group = call->group->root->id,
               .micros = static_cast<uint64_t>(call->nanos / 1000)};
    }
    if (entries_ > kMostStackEntries || stacks_.lines.size() > kMostCodeLines) {
      thread.lines = {{.function = "(too many different stacks)"}};
    }
    for (const wire::CodeLine& line : thread.lines) stack.lines.push_back(IndexOf(line));
    if (!micros) {
      stack.thread = std::move(thread.name);
      stacks_.stacks.push_back(std::move(stack));
      return;
    }
    const auto [at, is_new] =
        stack_indexes_.try_emplace({stack.udf, stack.group, stack.lines}, stacks_.stacks.size());
    if (is_new) {
      entries_ += stack.lines.size();
      stacks_.stacks.emplace_back(std::move(stack)).micros = 0;
    }
    stacks_.stacks[at->second].micros += static_cast<uint64_t>(*micros);
  }

  wire::Stacks& stacks() { return stacks_; }

 private:
  uint32_t IndexOf(const wire::CodeLine& line) {
    const auto [at, is_new] =
        line_indexes_.try_emplace({line.line, line.function, line.file}, stacks_.lines.size());
    if (is_new) stacks_.lines.push_back(line);
    return at->second;
  }

  wire::Stacks stacks_;
  size_t entries_ = 0;
  std::map<std::tuple<uint32_t, std::string, std::string>, uint32_t> line_indexes_;
  std::map<std::tuple<std::string, uint32_t, std::vector<uint32_t>>, size_t> stack_indexes_;
};

// The kernel's id of a live thread, which its CPU clock's id encodes.
pid_t KernelId(pthread_t thread) {
  clockid_t clock = 0;
  return pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : 0;
}

bool IsOnCpu(pid_t thread) {
  std::string status;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
  const size_t name_end = status.rfind(')');
  return name_end != std::string::npos && status.compare(name_end, 3, ") R") == 0;
}

// Profiles may overlap, so the first shortens the interval and the last restores it.
void HurryGil(bool hurry) {
  static int hurrying = 0;
  static double usual = 0;
  if (hurry ? hurrying++ > 0 : --hurrying > 0) return;
  if (hurry) usual = SwitchInterval();
  SetSwitchInterval(hurry ? kSamplingSwitchInterval : usual);
}

void TryWithGil(const std::function<void()>& work) {
  WithGil([&work] { Quietly(work); });
}

// One request. Its own thread waits for the GIL, so that the answer need not.
class Sampler {
 public:
  explicit Sampler(wire::StackRequest request)
      : request_(request), end_(sampled_ + std::chrono::milliseconds(request.millis)) {}

  void Run() {
    if (profiling()) TryWithGil([] { HurryGil(true); });
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): it only breaks a rhythm
    std::uniform_int_distribution pause(kMeanPauseMicros / 2, kMeanPauseMicros * 3 / 2);
    for (Sample(); Clock::now() < end_; Sample()) {
      std::this_thread::sleep_for(std::chrono::microseconds(pause(random)));
    }
    if (profiling()) TryWithGil([] { HurryGil(false); });
    const std::lock_guard lock(mutex_);
    finished_ = true;
    changed_.notify_all();
  }

  std::string AwaitAnswer() {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, end_ + kGilPatience, [this] { return finished_; })) {
      recording_.stacks().gil_held = true;
      std::vector<ThreadStack> threads = ReadThreadsWithoutGil();
      const std::vector<RunningCall> calls = Udf::Running();
      for (const RunningCall& call : calls) {
        if (std::ranges::count(threads, call.thread, &ThreadStack::thread) == 0) {
          threads.push_back({.thread = call.thread});
        }
      }
      if (!WantsAll() && !calls.empty()) {
        std::erase_if(threads, [&](const ThreadStack& each) { return !InUdf(each.thread, calls); });
      }
      Record(std::move(threads), calls);
    }
    std::string answer;
    wire::Encoder{answer}(recording_.stacks());
    return answer;
  }

 private:
  static bool InUdf(pthread_t thread, const std::vector<RunningCall>& calls) {
    return std::ranges::count(calls, thread, &RunningCall::thread) > 0;
  }

  bool profiling() const { return request_.millis > 0; }
  bool WantsAll() const { return !profiling() || request_.idle; }

  void Sample() {
    // Asked before the GIL is, since taking that stops them.
    std::vector<pid_t> busy = std::exchange(kernel_ids_, {});
    std::erase_if(busy, [](pid_t thread) { return !IsOnCpu(thread); });
    std::vector<ThreadStack> threads;
    std::vector<RunningCall> calls;
    TryWithGil([&] {
      calls = Udf::Running();
      threads = ReadThreads([&](pthread_t thread) {
        return WantsAll() || std::ranges::count(busy, kernel_ids_.emplace_back(KernelId(thread))) ||
               InUdf(thread, calls);
      });
    });
    const std::lock_guard lock(mutex_);
    Record(std::move(threads), calls);
  }

  // A sample stands for all the time since the last, which a native call may have made long.
  void Record(std::vector<ThreadStack> threads, const std::vector<RunningCall>& calls) {
    const Clock::time_point now = std::min(Clock::now(), end_);
    const int64_t micros = (now - std::exchange(sampled_, now)) / std::chrono::microseconds(1);
    for (ThreadStack& thread : threads) {
      recording_.Add(std::move(thread), calls, profiling() ? std::optional(micros) : std::nullopt);
    }
  }

  const wire::StackRequest request_;
  std::vector<pid_t> kernel_ids_;  // of the threads at the last sample

  std::mutex mutex_;
  std::condition_variable changed_;
  Clock::time_point sampled_ = Clock::now();
  const Clock::time_point end_;
  Recording recording_;
  bool finished_ = false;
};

}  // namespace

std::string AnswerStackRequest(const std::string& request) {
  wire::StackRequest asked;
  try {
    wire::Decoder{request}(asked);
  } catch (const wire::Malformed&) {
    return "";
  }
  asked.millis = std::min(asked.millis, wire::kLongestProfileMillis);
  const auto sampler = std::make_shared<Sampler>(asked);
  const auto run = [sampler] {
    sampler->Run();
    --samplers;
  };
  if (++samplers > kMostSamplers || !client::StartThread("udfm-sampler", run)) --samplers;
  return sampler->AwaitAnswer();
}

}  // namespace udfmetrics::python

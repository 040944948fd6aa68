#include "client/callbacks.h"

#include <algorithm>
#include <utility>

namespace udfmetrics::client {
namespace {

constexpr size_t kMaxCallers = 256;  // each hung gauge keeps one thread
constexpr std::string_view kOverran = "it did not return within the 250 ms for all gauges";

bool IsRunning(const Callback& callback) { return callback.caller != std::thread::id(); }

}  // namespace

std::shared_ptr<Callback> Callbacks::Add(std::string_view name, GaugeCell* cell,
                                         std::function<Reading()> call) {
  auto callback = std::make_shared<Callback>(Callback{this, name, cell, std::move(call)});
  const std::lock_guard lock(mutex_);
  callback->place = all_.insert(all_.end(), callback);
  return callback;
}

void Callbacks::Remove(Callback& callback, bool keep_value) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(callback.removed, true)) return;
  if (callback.cell != nullptr && !keep_value) callback.cell->Set({});
  all_.erase(callback.place);
}

void Callbacks::Release(Callback& callback) {
  std::function<Reading()> call;
  std::unique_lock lock(mutex_);
  if (callback.caller == std::this_thread::get_id()) return;  // it is removing itself
  changed_.wait(lock, [&] { return !IsRunning(callback); });
  call.swap(callback.call);
}

void Callbacks::RecordOwnCall(Callback& callback, const Reading& reading) {
  const std::lock_guard lock(mutex_);
  callback.fallback = reading.value;
  Record(callback, reading);
}

void Callbacks::Record(Callback& callback, const Reading& reading) {
  if (!reading.failure.empty()) return Fail(callback, Refusal::kGaugeFailed, reading.failure);
  if (callback.cell != nullptr && !callback.removed) callback.cell->Set(reading.value);
}

void Callbacks::Fail(Callback& callback, Refusal reason, std::string_view detail) {
  if (callback.removed) return;
  if (callback.cell != nullptr) callback.cell->Set(callback.fallback);
  if (!callback.fallback.present()) diagnostics_->Refuse(reason, callback.name, detail);
}

void Callbacks::FillQueue() {
  ++round_;
  for (const auto& callback : all_) {
    if (IsRunning(*callback)) {
      Fail(*callback, Refusal::kGaugeHung, "an earlier call has not returned");
    } else {
      queue_.push_back(callback);
    }
  }
  const auto turn = [](const auto& each) { return std::pair(each->slow, each->last_round); };
  if (!std::ranges::is_sorted(queue_, {}, turn)) std::ranges::sort(queue_, {}, turn);
}

bool Callbacks::StartCaller() {
  caller_waiting_ = callers_ < kMaxCallers &&
                    StartThread("udfm-gauges", [this] { wrapper_([this] { CallBatch(); }); });
  callers_ += caller_waiting_ ? 1 : 0;
  return caller_waiting_;
}

void Callbacks::RunRound() {
  const std::lock_guard one_round(round_mutex_);
  std::unique_lock lock(mutex_);
  // A worker that has held the GIL since the last round is served from its last values at once.
  if (stopped_ || caller_waiting_) return;
  const auto deadline = Clock::now() + kRoundDeadline;
  FillQueue();
  std::vector<std::shared_ptr<Callback>> late;
  for (auto now = Clock::now(); current_ || next_ < queue_.size(); now = Clock::now()) {
    if (current_ && now >= current_since_ + kCallDeadline) {
      current_->slow = true;
      late.push_back(std::exchange(current_, nullptr));  // its thread is left to it
      continue;
    }
    if (now >= deadline || !(current_ || caller_waiting_ || StartCaller())) break;
    changed_.wait_until(lock,
                        std::min(deadline, (current_ ? current_since_ : now) + kCallDeadline));
  }
  // A CPU quota, a garbage collection or the GIL can hold up the quickest of gauges.
  const auto running = [](const auto& callback) { return IsRunning(*callback); };
  changed_.wait_until(lock, deadline, [&] { return std::ranges::none_of(late, running); });
  for (const auto& callback : late) {
    if (running(callback)) Fail(*callback, Refusal::kGaugeHung, kOverran);
  }
  current_.reset();
  queue_.clear();
  next_ = 0;
}

// Python may end this thread inside a call by unwinding it, so nothing here is noexcept.
void Callbacks::CallBatch() {
  std::unique_lock lock(mutex_);
  caller_waiting_ = false;
  while (next_ < queue_.size()) {
    const std::shared_ptr<Callback> callback = queue_[next_++];
    if (callback->removed) continue;
    callback->caller = std::this_thread::get_id();
    callback->last_round = round_;
    current_ = callback;
    current_since_ = Clock::now();
    lock.unlock();
    const Reading reading = callback->call();
    if (abandoned_) return;  // the call forked, and this is the child
    lock.lock();
    callback->caller = {};
    if (callback->removed) changed_.notify_all();
    // A late value is as good as any while its round lasts.
    if (callback->last_round == round_ && !queue_.empty()) Record(*callback, reading);
    if (current_ != callback) break;
    callback->slow = false;
    current_.reset();
  }
  --callers_;
  changed_.notify_all();
}

}  // namespace udfmetrics::client

#include "daemon/saver.h"

#include <algorithm>

#include "store/state_file.h"

namespace udfmetrics::daemon {
namespace {

// For changes that no cell file holds, and for those that one does: after a restart the latter
// count as just made, so their age bounds how wrong a rate or window can be.
constexpr Time kUnbackedInterval = 5000;
constexpr Time kBackedInterval = 30'000;
constexpr Time kRestPerCost = 20;  // unforced saves take at most 5% of the time

}  // namespace

Saver::Saver(store::Store& store, ingest::Workers& workers, store::Refusals& refusals)
    : store_(store), workers_(workers), refusals_(refusals), saved_at_(Now()) {}

void Saver::SaveIfNeeded() {
  store_.Settle();
  if (store_.must_save()) Save();
}

void Saver::SaveIfDue() {
  const Time age = Now() - saved_at_;
  if (age < cost_ * kRestPerCost) return;
  if (workers_.has_finished_files() || (store_.must_save() && age >= kUnbackedInterval) ||
      (store_.changes() != saved_changes_ && age >= kBackedInterval)) {
    Save();
  }
}

void Saver::Save() {
  const Time began = Now();
  if (store::SaveState(store_, PathFor(store_.settings()), refusals_)) {
    saved_changes_ = store_.changes();
    workers_.RemoveFinishedFiles();
  }
  saved_at_ = Now();
  cost_ = saved_at_ - began;
}

}  // namespace udfmetrics::daemon

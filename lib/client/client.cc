#include "udfmetrics/client.h"

#include <pthread.h>

#include <cmath>

#include "client/guarded_call.h"
#include "client/registry.h"
#include "client/updates.h"

namespace udfmetrics {
namespace client {
namespace {

static_assert(static_cast<Merge>(GaugeMerge::kLast) == Merge::kLast);

constinit thread_local Writer* thread_writer = nullptr;

// Unlike a thread_local object, a key is destroyed again if a later destructor makes an update.
pthread_key_t WriterKey() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, [](void* writer) {
      thread_writer = nullptr;
      Registry::Get().ReturnWriter(*static_cast<Writer*>(writer));
    });
    return created;
  }();
  return key;
}
[[maybe_unused]] const pthread_key_t early_key = WriterKey();  // no fork finds it half made

Writer& ThreadWriter() {
  if (thread_writer == nullptr) {
    thread_writer = &Registry::Get().TakeWriter();
    pthread_setspecific(WriterKey(), thread_writer);
  }
  return *thread_writer;
}

// Out of line, so that the fast paths need no stack frame.
[[gnu::noinline]] void AddSlowly(MetricNode* node, int64_t amount) {
  if (node != nullptr) Add(ThreadWriter(), *node, amount);
}
[[gnu::noinline]] void ObserveSlowly(MetricNode* node, double value) {
  if (node != nullptr) Observe(ThreadWriter(), *node, value);
}

Number NumberOf(Amount amount) {
  const int64_t* whole = std::get_if<int64_t>(&amount);
  return whole != nullptr ? Number::Integer(*whole) : Number::Real(std::get<double>(amount));
}

}  // namespace

Handle::Handle(MetricNode& node) : node_(&node), index_(node.index) {}

void Handle::AddWhole(int64_t amount) const {
  const Writer* writer = thread_writer;
  if (writer == nullptr || !TryAdd(*writer, index_, amount)) [[unlikely]] {
    AddSlowly(node_, amount);
  }
}

void Handle::AddFraction(double amount) const {
  if (node_ != nullptr) client::AddFraction(ThreadWriter(), *node_, amount);
}

void Handle::Observe(double value) const {
  const Writer* writer = thread_writer;
  if (writer == nullptr || !TryObserve(*writer, index_, value)) [[unlikely]] {
    ObserveSlowly(node_, value);
  }
}

int64_t Handle::Count() const { return node_ == nullptr ? 0 : Registry::Get().Read(*node_).count; }

}  // namespace client

using client::Registry;

Registration::~Registration() {
  if (!callback_ || callback_->owner->abandoned()) return;
  callback_->owner->Remove(*callback_, /*keep_value=*/false);
  callback_->owner->Release(*callback_);
}

void Gauge::SetAmount(client::Amount value) const {
  if (handle_.node() == nullptr) return;
  client::SetGauge(client::ThreadWriter(), *handle_.node(), client::NumberOf(value));
}

void Gauge::Clear() const {
  if (handle_.node() != nullptr) client::SetGauge(client::ThreadWriter(), *handle_.node(), {});
}

Registration Gauge::WatchAmount(std::function<client::Amount()> read) const {
  if (handle_.node() == nullptr) return {};
  return Registration(Registry::Get().Watch(*handle_.node(), [read = std::move(read)] {
    return client::GuardedCall([&]() -> client::Reading {
      const Number value = client::NumberOf(read());
      if (std::isnan(value.real())) return {.failure = "it returned NaN"};
      return {.value = value};
    });
  }));
}

MetricGroup::MetricGroup(Variables variables)
    : node_(&Registry::Get().Root({.variables = std::move(variables)})) {}

MetricGroup MetricGroup::AddGroup(std::string_view name) const {
  return MetricGroup(Registry::Get().Group(*node_, name, std::nullopt));
}

MetricGroup MetricGroup::AddGroup(std::string_view key, std::string_view value) const {
  return MetricGroup(Registry::Get().Group(*node_, key, value));
}

Counter MetricGroup::GetCounter(std::string_view name, std::string_view help) const {
  return Counter(Registry::Get().Metric(*node_, Kind::kCounter, name, {.help = std::string(help)}));
}

Meter MetricGroup::GetMeter(std::string_view name, double span_seconds,
                            std::string_view help) const {
  return Meter(
      Registry::Get().Metric(*node_, Kind::kMeter, name,
                             {.help = std::string(help), .span = client::SpanOf(span_seconds)}));
}

Gauge MetricGroup::GetGauge(std::string_view name, GaugeMerge merge, std::string_view help) const {
  return Gauge(Registry::Get().Metric(
      *node_, Kind::kGauge, name, {.help = std::string(help), .merge = static_cast<Merge>(merge)}));
}

Distribution MetricGroup::GetDistribution(std::string_view name, std::string_view help) const {
  return Distribution(
      Registry::Get().Metric(*node_, Kind::kDistribution, name, {.help = std::string(help)}));
}

Distribution MetricGroup::GetHistogram(std::string_view name, std::vector<double> buckets,
                                       std::string_view help) const {
  return Distribution(Registry::Get().Metric(
      *node_, Kind::kHistogram, name, {.help = std::string(help), .bounds = std::move(buckets)}));
}

}  // namespace udfmetrics

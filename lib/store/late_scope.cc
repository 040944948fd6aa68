// The part of Store that gives Python groups their Flink scope, which comes after their first
// updates, and ends them with their task.
#include "store/store.h"

namespace udfmetrics::store {
namespace {

// `variables` under those of a task, which win.
Variables Resolved(const Tables::Task& task, Variables variables) {
  Variables merged = Unpack(task.variables);
  for (auto& variable : variables) {
    if (variable.first != kPendingLabel) merged.push_back(std::move(variable));
  }
  return merged;
}

}  // namespace

bool Store::ExpectsPlugin() const {
  return settings_.expects_plugin || catalog().now < plugin_due_ ||
         std::ranges::any_of(workers(), [](const auto& entry) { return entry.second.reporter; });
}

void Store::ResolveGroup(Group& group, const Tables::Task& task) {
  group.resolved = true;
  group.pending = false;
  if (group.parent != 0) return;
  wire::Decoder decode(group.declared);
  const auto path = decode.Read<std::vector<std::string>>();
  const Variables variables = Resolved(task, decode.Read<Variables>());
  group.declared.clear();
  wire::Encoder{group.declared}(path, variables);
}

const Tables::Task* Store::ResolvedTask(uint64_t token) const {
  const auto found = tables_->tasks.find(token);
  return found == tables_->tasks.end() || found->second.variables.empty() ? nullptr
                                                                          : &found->second;
}

// The series that is `like` another but for its variables.
Series& Store::Counterpart(const Series& like, const Variables& variables, bool verbatim) {
  const Declaration& metric = like.family->declaration;
  const ScopeKey key =
      catalog().scopes().KeyOf(variables, verbatim, IsBucketed(metric.kind), metric.name);
  // A series that moves whole makes room for its counterpart.
  return tables_->provisional.contains(&like)
             ? catalog().Ensure(*like.family, catalog().Ensure(key))
             : *catalog().Admit(metric, key);
}

// What the share has added so far stays where it is.
void Store::Rebind(Worker& worker, Share& share, Series& to) {
  Series& from = *share.series;
  if (&from == &to) return;
  const Owner owner{worker.id, share.id};
  if (share.owner) {
    catalog().Own(to);
    if (from.aggregate && to.aggregate) from.aggregate->HandOver(owner, *to.aggregate);
    catalog().Disown(from, owner, Leaving::kCleanly);
  }
  catalog().Linger(to, catalog().now + settings_.linger.count());
  --from.shares;
  ++to.shares;
  share.series = &to;
}

void Store::ResolveShares(Worker& worker) {
  const auto task_of = [this](const Group* group) {
    return group == nullptr || group->token == 0 || group->resolved ? nullptr
                                                                    : ResolvedTask(group->token);
  };
  if (std::ranges::none_of(worker.groups,
                           [&](const Group& group) { return task_of(&group) != nullptr; })) {
    return;
  }
  for (Share& share : worker.shares) {
    const Tables::Task* task = task_of(FindById(worker.groups, share.group));
    if (task == nullptr || share.series == nullptr || IsOverflow(*share.series->scope)) continue;
    const ScopeKey& key = share.series->scope->key;
    Rebind(worker, share,
           Counterpart(*share.series, Resolved(*task, Unpack(key.packed)), key.verbatim));
  }
  for (Group& group : worker.groups) {
    if (const Tables::Task* task = task_of(&group)) ResolveGroup(group, *task);
  }
}

// Each provisional series of a resolved token goes, with all it holds, into its proper one.
void Store::MoveProvisional() {
  boost::unordered::erase_if(tables_->provisional, [this](const auto& entry) {
    const Tables::Task* task = ResolvedTask(entry.second);
    if (task == nullptr) return false;
    Series& from = *entry.first->family->series[entry.first->index];
    const ScopeKey& key = from.scope->key;
    Series& to = Counterpart(from, Resolved(*task, Unpack(key.packed)), key.verbatim);
    if (&to == &from) return true;
    catalog().Absorb(from, to);
    if (to.owners == 0 && to.aggregate) to.aggregate->Leave({}, Leaving::kTaskEnded, true);
    return true;
  });
}

void Store::SettleTasks() {
  if (!std::exchange(tasks_changed_, false)) return;
  must_save_ = true;
  for (auto& [id, worker] : tables_->workers) {
    if (!worker.reporter) ResolveShares(worker);
  }
  MoveProvisional();
  for (auto& [id, worker] : tables_->workers) {
    bool ended = false;
    for (Group& group : worker.groups) {
      if (group.token == 0 || group.closed()) continue;
      const auto task = tables_->tasks.find(group.token);
      if (task == tables_->tasks.end() || !task->second.ended) continue;
      group.closed_at = catalog().now;
      ended = true;
    }
    if (ended) ReleaseClosed(worker);
  }
  // The absorbed series go before anything can add to them again.
  ExpireSeries();
}

// For when a variable is no longer excluded: only the workers' declarations still have it.
void Store::RebindByDeclarations() {
  for (auto& [id, worker] : tables_->workers) {
    for (Share& share : worker.shares) {
      const Group* group = FindById(worker.groups, share.group);
      if (!share.owner || group == nullptr || IsOverflow(*share.series->scope) ||
          tables_->provisional.contains(share.series)) {
        continue;
      }
      Rebind(
          worker, share,
          Counterpart(*share.series, LineageOf(worker, *group).variables, share.verbatim_labels));
    }
  }
}

}  // namespace udfmetrics::store

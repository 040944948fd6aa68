package io.udfmetrics.flink;

import io.udfmetrics.wire.FrameWriter;
import io.udfmetrics.wire.Protocol;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.metrics.MetricGroup;

/** The groups and metrics that are forwarded, and how much of them the daemon has been told. */
final class Catalog {
  /** Which metrics a push reads. */
  enum Reading {
    NONE,
    COUNTS,
    ALL
  }

  /** A group or a metric under its id. */
  abstract static class Declared {
    final int id;
    boolean sent; // on the current connection
    boolean obsolete; // removed, with nothing left to say

    Declared(int id) {
      this.id = id;
    }

    abstract void declare(FrameWriter out);

    void update(FrameWriter out) {}

    abstract void withdraw(FrameWriter out);
  }

  // How many last totals wait for a daemon that is away.
  private static final int MAX_WAITING = 20_000;
  private static final List<String> OPERATOR = List.of("taskmanager", "job", "task", "operator");

  private final Map<MetricGroup, Group> groups = new IdentityHashMap<>();
  private final List<Declared> declared = new ArrayList<>(); // by ascending id
  private final List<Declared> removed = new ArrayList<>(); // a group follows its metrics
  private final List<Polled> leaving = new ArrayList<>(); // removed, and not yet read a last time
  private final Readers readers = new Readers();
  private int lastId;
  private boolean hasNew;
  private boolean hasObsolete;

  void add(Registration added) {
    Group group = groups.get(added.scope().group());
    if (group == null) {
      group = new Group(++lastId, added.scope());
      groups.put(added.scope().group(), group);
      declared.add(group);
    }
    Polled metric = new Polled(++lastId, group.id, added.name(), added.metric());
    group.metrics.put(added.name(), metric);
    declared.add(metric);
    hasNew = true;
  }

  /** Does nothing for a metric that was never added. */
  void remove(Registration gone) {
    Group group = groups.get(gone.scope().group());
    Polled metric = group == null ? null : group.metrics.remove(gone.name());
    if (metric == null) {
      return;
    }
    leaving.add(metric);
    boolean lingers = group.inOperator && metric.hasTotal() && removed.size() < MAX_WAITING;
    group.hasWaiting |= retire(metric, metric.sent || lingers);
    if (group.metrics.isEmpty()) {
      groups.remove(gone.scope().group());
      retire(group, group.sent || group.hasWaiting);
    }
  }

  /** Takes the last totals of removed metrics, and frees what the daemon need never hear of. */
  void sweep() {
    if (!leaving.isEmpty()) {
      readers.readLastTotals(leaving);
      leaving.forEach(Polled::release);
      leaving.clear();
    }
    if (hasObsolete) {
      declared.removeIf(item -> item.obsolete);
      hasObsolete = false;
    }
  }

  void resendAll() {
    declared.forEach(item -> item.sent = false);
    hasNew = true;
  }

  void write(FrameWriter out, Reading reading) {
    if (reading == Reading.NONE && !hasNew && removed.isEmpty()) {
      return;
    }
    sweep();
    if (reading != Reading.NONE) {
      readers.read(declared, metric -> metric.isDue(reading));
    }
    for (Declared item : declared) {
      if (!item.sent) {
        item.declare(out);
        item.sent = true;
      }
      item.update(out);
    }
    hasNew = false;
    for (Declared item : removed) {
      item.withdraw(out);
      retire(item, false);
    }
    removed.clear();
    sweep();
  }

  private boolean retire(Declared item, boolean tellDaemon) {
    if (tellDaemon) {
      removed.add(item);
    } else {
      item.obsolete = true;
      hasObsolete = true;
    }
    return tellDaemon;
  }

  private static final class Group extends Declared {
    final Map<String, Polled> metrics = new HashMap<>();
    final boolean inOperator;
    final byte[] frame;
    boolean hasWaiting;

    Group(int id, Scope scope) {
      super(id);
      List<String> path = scope.path();
      inOperator =
          path.size() >= OPERATOR.size() && path.subList(0, OPERATOR.size()).equals(OPERATOR);
      FrameWriter out = new FrameWriter();
      out.begin(Protocol.GROUP).u32(id).u32(0).u64(0).texts(path).pairs(scope.variables()).end();
      frame = out.toBytes();
    }

    @Override
    void declare(FrameWriter out) {
      out.raw(frame);
    }

    @Override
    void withdraw(FrameWriter out) {
      out.begin(Protocol.CLOSE).u32(id).end();
    }
  }
}

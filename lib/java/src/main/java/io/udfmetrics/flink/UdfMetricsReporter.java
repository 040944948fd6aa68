package io.udfmetrics.flink;

import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;

/**
 * Forwards a JVM's metrics to the daemon.
 *
 * <p>Flink calls it on task threads, under a lock that all tasks share, so it only queues work for
 * the {@link Pusher}'s thread.
 */
final class UdfMetricsReporter implements MetricReporter {
  private final Catalog catalog = new Catalog();
  private final Tokens tokens = new Tokens();
  private final PythonOperators python = new PythonOperators(catalog, tokens);
  private final Set<Metric> fromPython = identitySet();
  private final Set<MetricGroup> openPythonOperators = identitySet();
  private Pusher pusher;

  @Override
  public void open(MetricConfig config) {
    pusher = Pusher.start(catalog, tokens, python);
  }

  @Override
  public void close() {
    pusher.stop();
  }

  @Override
  public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
    Registration added = new Registration(metric, String.valueOf(name), new Scope(group));
    Origin origin = Origin.ofCaller();
    if (origin.isPython()) {
      fromPython.add(metric);
      openPythonOperators.add(added.scope().operator());
      pusher.submit(() -> python.add(added, origin));
    } else {
      pusher.submit(() -> catalog.add(added));
    }
  }

  @Override
  public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {
    Registration removed = new Registration(metric, String.valueOf(name), new Scope(group));
    if (fromPython.remove(metric)) {
      // The operator is closing on this thread: the last moment at which its markers can be read.
      List<Marker> markers =
          openPythonOperators.remove(removed.scope().operator())
              ? Marker.inOperatorOf(removed.scope()).orElse(List.of())
              : List.of();
      pusher.submit(() -> python.remove(removed, markers));
    } else {
      pusher.submit(() -> catalog.remove(removed));
    }
  }

  private static <T> Set<T> identitySet() {
    return Collections.synchronizedSet(Collections.newSetFromMap(new IdentityHashMap<>()));
  }
}

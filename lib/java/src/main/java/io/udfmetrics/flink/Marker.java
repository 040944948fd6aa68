package io.udfmetrics.flink;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.metrics.Gauge;

/**
 * A gauge by which a Python group asks for its operator's variables.
 *
 * @param token the gauge's value, which the Python group has also given to the daemon
 * @param mirrors whether the operator's Python metrics are copies of what the daemon has already
 */
record Marker(long token, boolean mirrors) {
  private static final Pattern NAME = Pattern.compile("udfmetrics_(scope|mirror)_\\d+");

  static Optional<Marker> of(String name, Object metric) {
    Matcher matcher = NAME.matcher(name);
    return matcher.matches()
            && metric instanceof Gauge<?> gauge
            && gauge.getValue() instanceof Long token
        ? Optional.of(new Marker(token, matcher.group(1).equals("mirror")))
        : Optional.empty();
  }

  /** Finds markers that the reporter's filter hides too. Empty once the operator has closed. */
  static Optional<List<Marker>> inOperatorOf(Scope scope) {
    Map<?, ?> metrics = scope.operatorMetrics();
    if (metrics.isEmpty()) {
      return Optional.empty();
    }
    return Optional.of(
        metrics.entrySet().stream()
            .flatMap(entry -> of(String.valueOf(entry.getKey()), entry.getValue()).stream())
            .toList());
  }
}

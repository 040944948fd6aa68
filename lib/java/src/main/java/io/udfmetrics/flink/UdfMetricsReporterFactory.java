package io.udfmetrics.flink;

import java.util.Properties;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/** The value of {@code metrics.reporter.<name>.factory.class}. This class alone runs on Java 8. */
public final class UdfMetricsReporterFactory implements MetricReporterFactory {
  @Override
  public MetricReporter createMetricReporter(Properties properties) {
    String java = System.getProperty("java.specification.version");
    if (Double.parseDouble(java) < 17) {
      // Flink logs this and runs on without the reporter.
      throw new IllegalStateException(
          "The udfmetrics reporter needs Java 17 or later, and Flink runs on Java " + java + ".");
    }
    return new UdfMetricsReporter();
  }
}

package org.apache.flink.metrics.prometheus;

import io.prometheus.client.exporter.HTTPServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.Properties;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/** Flink's own Prometheus reporter and server, on loopback: the stock factory has no host key. */
public class LoopbackFactory implements MetricReporterFactory {
  @Override
  public MetricReporter createMetricReporter(Properties properties) {
    AbstractPrometheusReporter reporter = new AbstractPrometheusReporter() {};
    int port = Integer.parseInt(properties.get("port").toString());
    try {
      new HTTPServer(new InetSocketAddress("127.0.0.1", port), reporter.registry, true);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return reporter;
  }
}

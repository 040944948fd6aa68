import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporterFactory;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.executiongraph.ExecutionAttemptID;
import org.apache.flink.runtime.metrics.MetricRegistryConfiguration;
import org.apache.flink.runtime.metrics.MetricRegistryImpl;
import org.apache.flink.runtime.metrics.ReporterSetup;
import org.apache.flink.runtime.metrics.ReporterSetupBuilder;
import org.apache.flink.runtime.metrics.groups.TaskManagerJobMetricGroup;
import org.apache.flink.runtime.metrics.groups.TaskManagerMetricGroup;
import org.apache.flink.runtime.metrics.groups.TaskMetricGroup;

/** Flink's metric registry, filled with counters. Arguments: OPERATORS COUNTERS [FACTORY PORT]. */
public class ReporterCost {
  /** Answers the line "heap" with the live bytes, and any other by changing every counter. */
  public static void main(String[] args) throws Exception {
    List<ReporterSetup> reporters = new ArrayList<>();
    if (args.length > 2) {
      MetricConfig config = new MetricConfig();
      config.setProperty("port", args[3]);
      var factory = (MetricReporterFactory) Class.forName(args[2]).getConstructor().newInstance();
      reporters.add(
          ReporterSetupBuilder.METRIC_SETUP_BUILDER.forReporter(
              "prom", config, factory.createMetricReporter(config)));
    }
    var registry =
        new MetricRegistryImpl(
            MetricRegistryConfiguration.fromConfiguration(new Configuration(), 1 << 20), reporters);
    TaskManagerJobMetricGroup job =
        TaskManagerMetricGroup.createTaskManagerMetricGroup(registry, "host", ResourceID.generate())
            .addJob(new JobID(), "orders");
    TaskMetricGroup task = job.addTask(ExecutionAttemptID.randomId(), "Source -> Calc -> Sink");
    List<Counter> counters = new ArrayList<>();
    for (int i = 0; i < Integer.parseInt(args[0]); i++) {
      MetricGroup operator = task.getOrAddOperator("Calc[" + i + "]");
      for (int j = 0; j < Integer.parseInt(args[1]); j++) {
        counters.add(operator.counter("counter" + j));
      }
    }
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      if (line.equals("heap")) {
        System.gc();
      } else {
        counters.forEach(Counter::inc);
      }
      System.out.println(ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
    }
    job.close();
    registry.closeAsync().get();
  }
}

import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Histogram;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.metrics.DescriptiveStatisticsHistogram;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;

/** Registers the Java metrics that are hard to forward. Its records say when to misbehave. */
public class Awkward extends ScalarFunction {
  private transient Counter falling;
  private transient Histogram sizes;
  private transient volatile boolean throwing;

  @Override
  public void open(FunctionContext context) {
    MetricGroup group = context.getMetricGroup().addGroup("awk.ward");
    falling = group.addGroup("zone", "eu-1").counter("falling");
    sizes = group.histogram("sizes", new DescriptiveStatisticsHistogram(4));
    group.gauge("fraction", (Gauge<Float>) () -> 0.1f);
    group.gauge("flag", (Gauge<Boolean>) () -> true);
    group.gauge("word", (Gauge<String>) () -> "twelve");
    group.gauge("moody", (Gauge<Integer>) this::mood);
    context.getMetricGroup().addGroup("deltastream_udf").counter("hidden").inc();
  }

  /** Returns its argument. */
  public String eval(String text) {
    falling.dec();
    sizes.update(text.length());
    throwing = text.contains("java_gauge_throws");
    return text;
  }

  private int mood() {
    if (throwing) {
      throw new NoClassDefFoundError("moody");
    }
    return 5;
  }
}

"""A PyFlink Table job with all four kinds of metric. Nothing in it is particular to udfmetrics."""

from pyflink.table import EnvironmentSettings, ScalarFunction, TableEnvironment
from pyflink.table.udf import udf


class CollatzSteps(ScalarFunction):
    def open(self, context):
        group = context.get_metric_group().add_group("collatz")
        self.rows = group.counter("rows")
        self.rate = group.meter("rate", time_span_in_seconds=10)
        self.steps = group.distribution("steps")
        self.known = {1: 0}
        group.gauge("cache_size", lambda: len(self.known))

    def eval(self, start):
        n, steps = start, 0
        while n not in self.known:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        steps = self.known[start] = steps + self.known[n]
        self.rows.inc()
        self.rate.mark_event()
        self.steps.update(steps)
        return steps


def main():
    tables = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    tables.get_config().set("pipeline.name", "collatz").set("parallelism.default", "2")
    tables.create_temporary_function("collatz", udf(CollatzSteps(), result_type="INT"))
    tables.execute_sql("""
        CREATE TABLE numbers (n BIGINT) WITH (
          'connector' = 'datagen', 'rows-per-second' = '5000',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '10000')
    """)
    tables.execute_sql("CREATE TABLE nowhere (steps INT) WITH ('connector' = 'blackhole')")
    tables.execute_sql("INSERT INTO nowhere SELECT collatz(n) FROM numbers").wait()


if __name__ == "__main__":
    main()

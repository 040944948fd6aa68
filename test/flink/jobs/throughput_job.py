"""A light function over ROWS records: `throughput_job.py ROWS RESULT_FILE [--metrics]`."""

import sys
import time
from pathlib import Path

from pyflink.table import EnvironmentSettings, ScalarFunction, TableEnvironment
from pyflink.table.udf import udf


class Timed(ScalarFunction):
    """Writes the records per second from the end of the first tenth to the last record."""

    def __init__(self, rows, result_file):
        self.marks = (rows // 10, rows)
        self.result_file = result_file

    def mark(self, n):
        if n == self.marks[0]:
            self.begun = time.perf_counter()
        else:
            rate = (n - self.marks[0]) / (time.perf_counter() - self.begun)
            Path(self.result_file).write_text(str(rate))

    def eval(self, n):
        if n in self.marks:
            self.mark(n)
        return n + 1


class Measured(Timed):
    def open(self, context):
        group = context.get_metric_group()
        self.rows, self.rate = group.counter("rows"), group.meter("rate")
        self.values = group.distribution("values")
        group.gauge("last", lambda: self.marks[1])

    def eval(self, n):
        if n in self.marks:
            self.mark(n)
        self.rows.inc()
        self.rate.mark_event()
        self.values.update(n)
        return n + 1


def main():
    rows = int(sys.argv[1])
    function = (Measured if "--metrics" in sys.argv else Timed)(rows, sys.argv[2])
    tables = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    tables.create_temporary_function("f", udf(function, result_type="BIGINT"))
    tables.execute_sql(f"""
        CREATE TABLE numbers (n BIGINT) WITH (
          'connector' = 'datagen', 'rows-per-second' = '1000000000',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{rows}')
    """)
    tables.execute_sql("CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole')")
    tables.execute_sql("INSERT INTO nowhere SELECT f(n) FROM numbers")


if __name__ == "__main__":
    main()

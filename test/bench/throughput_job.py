"""A light function that works in turns: `throughput_job.py SOCKET RUN_UP ROWS [--metrics]`.

It sends a byte to SOCKET and waits for one. Then it takes RUN_UP records, sends a byte, takes ROWS
records, and starts over.
"""

import socket
import sys

from pyflink.table import EnvironmentSettings, ScalarFunction, TableEnvironment
from pyflink.table.udf import udf


class Bare(ScalarFunction):
    def __init__(self, path, run_up, rows):
        self.path, self.run_up, self.rows_in_turn, self.left = path, run_up, rows, 0

    def open(self, context):
        self.referee = socket.socket(socket.AF_UNIX)
        self.referee.connect(self.path)
        self.stretches = self.take_turns()

    def take_turns(self):
        while self.referee.send(b".") and self.referee.recv(1):
            yield self.run_up
            self.referee.send(b".")
            yield self.rows_in_turn
        raise EOFError("the benchmark is over")

    def eval(self, n):
        if not self.left:
            self.left = next(self.stretches)
        self.left -= 1
        return n + 1


class Measured(Bare):
    def open(self, context):
        super().open(context)
        group = context.get_metric_group()
        self.rows, self.rate = group.counter("rows"), group.meter("rate")
        self.values = group.distribution("values")
        group.gauge("left", lambda: self.left)

    def eval(self, n):
        if not self.left:
            self.left = next(self.stretches)
        self.left -= 1
        self.rows.inc()
        self.rate.mark_event()
        self.values.update(n)
        return n + 1


def main():
    function = (Measured if "--metrics" in sys.argv else Bare)(
        sys.argv[1], *map(int, sys.argv[2:4])
    )
    tables = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    tables.create_temporary_function("f", udf(function, result_type="BIGINT"))
    tables.execute_sql("""
        CREATE TABLE numbers (n BIGINT) WITH (
          'connector' = 'datagen', 'rows-per-second' = '1000000000',
          'fields.n.min' = '1', 'fields.n.max' = '1000000')
    """)
    tables.execute_sql("CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole')")
    tables.execute_sql("INSERT INTO nowhere SELECT f(n) FROM numbers")


if __name__ == "__main__":
    main()

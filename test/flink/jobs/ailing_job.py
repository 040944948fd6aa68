"""Four functions with a fault each, and no metrics code: `ailing_job.py DIRECTORY`.

They work until a file with the fault's name appears in DIRECTORY. A fault that ends the attempt
strikes once, so the next attempt is sound.
"""

import os
import sys
import threading
import time

from pyflink.common import Types
from pyflink.datastream import FlatMapFunction, StreamExecutionEnvironment
from pyflink.table import ScalarFunction, StreamTableEnvironment
from pyflink.table.udf import udf

DIRECTORY = sys.argv[1]


def is_due(fault):
    return os.path.exists(os.path.join(DIRECTORY, fault))


def checksum(n):
    total = 0
    for i in range(300_000):
        total += i * n
    return total % 7


class Score(ScalarFunction):
    def eval(self, n):
        return n + (checksum(n) * 0 if is_due("slow") else 0)


class Lookup(FlatMapFunction):
    def flat_map(self, row):
        while is_due("hang"):
            threading.Event().wait(0.5)  # the line that hangs
        yield row[0]


def parse(n):
    if is_due("raise"):
        os.remove(os.path.join(DIRECTORY, "raise"))
        raise ValueError("card 4111 is malformed")
    return n


def hoard(n):
    if is_due("hoard"):
        ballast = b"x" * (300 << 20)
        while is_due("hoard"):
            time.sleep(0.05)
        os.kill(os.getpid(), 9)  # as the kernel does when memory runs out
        return len(ballast)
    return n


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    tables = StreamTableEnvironment.create(env)
    tables.create_temporary_function("score", udf(Score(), result_type="BIGINT"))
    tables.execute_sql(
        "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '20')"
    )
    scores = tables.to_data_stream(tables.sql_query("SELECT score(n) FROM numbers"))
    numbers = scores.flat_map(Lookup(), Types.LONG())
    numbers.map(parse, Types.LONG()).filter(lambda n: hoard(n) is None).print()
    env.execute_async("ailing")


if __name__ == "__main__":
    main()

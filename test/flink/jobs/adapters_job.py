"""Sums 0 to 99 through functions that PyFlink keeps in adapters: `adapters_job.py RESULT_FILE`."""

import operator
import sys
from pathlib import Path

from pyflink import datastream
from pyflink.common import Time, Types
from pyflink.table import EnvironmentSettings, StreamTableEnvironment
from pyflink.table.udf import udaf, udf, udtf

RESULT = sys.argv[1]


def keep(n):
    return True


def join(a, b):
    return a + b


def plus(a, b):
    return a + b


def rows(n):
    yield n


def column(values):
    return values


def total(values):
    return values.sum()


class Both(datastream.CoMapFunction):
    def map1(self, n):
        return n

    map2 = map1


class Sum(datastream.AggregateFunction):
    def create_accumulator(self):
        return 0

    def add(self, n, accumulator):
        return accumulator + n

    merge = add

    def get_result(self, accumulator):
        return accumulator


class Emit(datastream.ProcessWindowFunction):
    def process(self, key, context, sums):
        yield from sums


def main():
    env = datastream.StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    env.set_runtime_mode(datastream.RuntimeExecutionMode.BATCH)  # as a pandas aggregate needs
    numbers = env.from_collection(range(1, 100), Types.LONG()).filter(keep)
    numbers = numbers.connect(env.from_collection([0], Types.LONG())).map(Both(), Types.LONG())
    if hasattr(datastream, "AsyncFunction"):

        class Fetch(datastream.AsyncFunction):
            async def async_invoke(self, n):
                return [n]

        numbers = datastream.AsyncDataStream.ordered_wait(
            numbers, Fetch(), Time.minutes(2), output_type=Types.LONG()
        )
    same_key = operator.methodcaller("__mul__", 0)
    sums = (
        numbers.key_by(same_key, Types.LONG())
        .count_window(10)
        .aggregate(Sum(), Emit(), Types.LONG(), Types.LONG())
        .key_by(same_key, Types.LONG())
        .count_window(5)
        .reduce(plus)
        .key_by(same_key, Types.LONG())
        .reduce(join)
    )
    tables = StreamTableEnvironment.create(env, EnvironmentSettings.in_batch_mode())
    tables.create_temporary_view("sums", tables.from_data_stream(sums))
    functions = {
        "rows_f": udtf(rows, result_types=["BIGINT"]),
        "column_f": udf(column, result_type="BIGINT", func_type="pandas"),
        "total_f": udaf(total, result_type="BIGINT", func_type="pandas"),
        "save_f": udf(lambda n: Path(RESULT).write_text(str(n)), result_type="BIGINT"),
    }
    for name, function in functions.items():
        tables.create_temporary_function(name, function)
    tables.execute_sql("CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole')")
    tables.execute_sql(
        "INSERT INTO nowhere SELECT save_f(total_f(column_f(m))) "
        "FROM sums, LATERAL TABLE(rows_f(f0)) AS t(m)"
    )


if __name__ == "__main__":
    main()

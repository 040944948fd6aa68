"""An endless job around a trivial function, as fast as it goes: `trivial_job.py KIND`."""

import sys

from pyflink.common import Types
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.table import StreamTableEnvironment
from pyflink.table.udf import udf, udtf


def plain(n):
    return n


def generator(n):
    yield n


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    tables = StreamTableEnvironment.create(env)
    tables.execute_sql(
        "CREATE TABLE numbers (n BIGINT) WITH "
        "('connector' = 'datagen', 'rows-per-second' = '1000000000')"
    )
    tables.execute_sql("CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole')")
    tables.create_temporary_function("f", udf(plain, result_type="BIGINT"))
    tables.create_temporary_function("g", udtf(generator, result_types=["BIGINT"]))
    if sys.argv[1] == "scalar":
        tables.execute_sql("INSERT INTO nowhere SELECT f(n) FROM numbers")
    elif sys.argv[1] == "table":
        tables.execute_sql("INSERT INTO nowhere SELECT m FROM numbers, LATERAL TABLE(g(n)) AS t(m)")
    else:
        rows = tables.to_data_stream(tables.from_path("numbers"))
        mapped = rows.map(plain, Types.ROW_NAMED(["n"], [Types.LONG()]))
        tables.from_data_stream(mapped).execute_insert("nowhere")


if __name__ == "__main__":
    main()

"""A bounded job in which every kind of Python function counts its rows: `kinds_job.py ROWS`."""

import sys

from pyflink.common import Types
from pyflink.datastream import (
    KeyedProcessFunction,
    MapFunction,
    StreamExecutionEnvironment,
)
from pyflink.table import (
    AggregateFunction,
    ScalarFunction,
    StreamTableEnvironment,
    TableFunction,
    udf,
)


class Counting:
    def __init__(self, kind):
        self.kind = kind

    def open(self, context):
        is_table = hasattr(context, "get_metric_group")
        group = context.get_metric_group() if is_table else context.get_metrics_group()
        self.rows = group.add_group("kind", self.kind).counter("rows")


class Scalar(Counting, ScalarFunction):
    def eval(self, n):
        self.rows.inc()
        return n


class Pandas(Counting, ScalarFunction):
    def eval(self, column):
        self.rows.inc(len(column))
        return column


class Table(Counting, TableFunction):
    def eval(self, n):
        self.rows.inc()
        yield n


class Aggregate(Counting, AggregateFunction):
    def create_accumulator(self):
        return [0]

    def accumulate(self, total, n):
        self.rows.inc()
        total[0] += n

    def get_value(self, total):
        return total[0]


class Map(Counting, MapFunction):
    def map(self, n):
        self.rows.inc()
        return n


class Keyed(Counting, KeyedProcessFunction):
    def process_element(self, n, context):
        self.rows.inc()
        yield n


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(2)
    stream = (
        env.from_collection(range(int(sys.argv[1])), Types.LONG())
        .rebalance()
        .map(Map("map"), Types.LONG())
        .map(Map("chained"), Types.LONG())
        .key_by(lambda n: n % 16, Types.LONG())
        .process(Keyed("keyed"), Types.LONG())
    )
    tables = StreamTableEnvironment.create(env)
    tables.create_temporary_view("numbers", tables.from_data_stream(stream))
    functions = {
        "scalar_f": udf.udf(Scalar("scalar"), result_type="BIGINT"),
        "fused_f": udf.udf(Scalar("fused"), result_type="BIGINT"),
        "pandas_f": udf.udf(Pandas("pandas"), result_type="BIGINT", func_type="pandas"),
        "table_f": udf.udtf(Table("table"), result_types=["BIGINT"]),
        "aggregate_f": udf.udaf(
            Aggregate("aggregate"), result_type="BIGINT", accumulator_type="ARRAY<BIGINT>"
        ),
    }
    call = "pandas_f(fused_f(scalar_f(m)))"
    if hasattr(udf, "AsyncScalarFunction"):

        class Async(Counting, udf.AsyncScalarFunction):
            async def eval(self, n):
                self.rows.inc()
                return n

        functions["async_f"] = udf.udf(Async("async"), result_type="BIGINT")
        call = f"async_f({call})"
    for name, function in functions.items():
        tables.create_temporary_function(name, function)
    tables.execute_sql("CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole')")
    tables.execute_sql(
        f"INSERT INTO nowhere SELECT aggregate_f({call}) "
        "FROM numbers, LATERAL TABLE(table_f(f0)) AS t(m) GROUP BY MOD(m, 16)"
    )


if __name__ == "__main__":
    main()

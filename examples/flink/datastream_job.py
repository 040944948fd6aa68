"""A PyFlink DataStream job that counts by label. Nothing in it is particular to udfmetrics."""

from pyflink.common import Types
from pyflink.datastream import MapFunction, StreamExecutionEnvironment

ORDERS = [("Lisbon", 12.5), ("東京", 80.0), ("大阪", 7.25), ("Lisbon", 3.0)] * 250


class CountOrders(MapFunction):
    def open(self, context):
        self.group = context.get_metrics_group().add_group("orders")
        self.amounts = self.group.distribution("amount")

    def map(self, order):
        city, amount = order
        self.group.add_group("city", city).counter("placed").inc()
        self.amounts.update(amount)
        return amount


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(2)
    orders = env.from_collection(ORDERS, Types.TUPLE([Types.STRING(), Types.DOUBLE()]))
    orders.map(CountOrders(), Types.DOUBLE()).filter(lambda amount: amount > 100).print()
    env.execute("orders")


if __name__ == "__main__":
    main()

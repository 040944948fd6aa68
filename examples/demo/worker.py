"""One worker of the demo: a function written like a Flink UDF, with all four kinds of metric.

Usage: worker.py SEED ORDERS. It prices that many orders and prints "done". Each further line on its
standard input is a number of orders to price, and it ends when that input does.
"""

from __future__ import annotations

import itertools
import random
import sys

import udfmetrics


class PriceOrder:
    def open(self, group: udfmetrics.MetricGroup) -> None:
        """In Flink, `group` is `function_context.get_metric_group()`."""
        self.group = group
        self.prices: dict[int, float] = {}
        self.orders = group.meter("orders", help="Orders seen.")
        self.amount = group.distribution("amount", help="The amount of an order.")
        group.gauge("cached_prices", lambda: len(self.prices), help="Prices held in memory.")

    def eval(self, region: str, product: int, quantity: int) -> float:
        self.orders.mark_event()
        self.group.add_group("region", region).counter("items", help="Items sold.").inc(quantity)
        amount = quantity * self.prices.setdefault(product, 1.25 * (product + 1))
        self.amount.update(amount)
        return amount


def main() -> None:
    chance = random.Random(sys.argv[1])
    function = PriceOrder()
    function.open(udfmetrics.metric_group(job_name="shop", operator_name="price_order"))
    for orders in itertools.chain([sys.argv[2]], sys.stdin):
        for _ in range(int(orders)):
            region = chance.choice(["eu", "us"])
            function.eval(region, int(chance.expovariate(1 / 20)), chance.randint(1, 5))
        print("done", flush=True)


if __name__ == "__main__":
    main()

"""One library of python_updates.py, named by the argument.

For each line of input that names a work, it takes one turn, checks the library's own total, and
prints the calls so far and this turn's nanoseconds per call.
"""

from __future__ import annotations

import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

CHANCE = random.Random(1)
VALUES = [int(CHANCE.lognormvariate(4, 1)) + 1 for _ in range(10_000)]  # like latencies in ms
KEYS = [CHANCE.choice(["eu", "us", "asia", "other"]) for _ in VALUES]
TURN = 20_000_000  # nanoseconds

# A loop that makes len(VALUES) calls, and a function that reads the library's count of them.
Work = tuple[Callable[[], None], Callable[[], float]]


def flink_style(group: Any, observations: Callable[[Any], int]) -> dict[str, Work]:
    """The same code drives PyFlink's group and ours."""
    counter, meter, sizes = group.counter("inc"), group.meter("mark"), group.distribution("update")

    def inc() -> None:
        for _ in VALUES:
            counter.inc()

    def mark() -> None:
        for _ in VALUES:
            meter.mark_event()

    def update() -> None:
        for value in VALUES:
            sizes.update(value)

    def lookup() -> None:
        for key in KEYS:
            group.add_group("key", key).counter("n").inc()

    def looked_up() -> float:
        return float(sum(group.add_group("key", key).counter("n").get_count() for key in set(KEYS)))

    return {
        "inc": (inc, counter.get_count),
        "mark": (mark, meter.get_count),
        "update": (update, lambda: observations(sizes)),
        "lookup": (lookup, looked_up),
    }


def ours(_: ExitStack) -> dict[str, Work]:
    import udfmetrics

    return flink_style(udfmetrics.metric_group(), lambda sizes: sizes._totals()[0])


def pyflink(stack: ExitStack) -> dict[str, Work]:
    """PyFlink's classes inside the state that Beam's worker enters to process a bundle."""
    from apache_beam.metrics.execution import MetricsContainer
    from apache_beam.runners.worker import statesampler
    from apache_beam.utils.counters import CounterFactory
    from pyflink.fn_execution.metrics.process.metric_impl import GenericMetricGroup

    if not statesampler.FAST_SAMPLER:
        raise RuntimeError("Beam is not compiled, which would flatter the ratio")
    sampler = statesampler.StateSampler("bench", CounterFactory())
    statesampler.set_current_tracker(sampler)
    container = MetricsContainer("udf")
    stack.enter_context(sampler.scoped_state("udf", "process", metrics_container=container))

    def observations(sizes: Any) -> int:
        cell = container.get_distribution(sizes._inner_distribution.metric_name)
        return int(cell.get_cumulative().count)

    return flink_style(GenericMetricGroup(None, None), observations)


def prometheus(_: ExitStack) -> dict[str, Work]:
    import prometheus_client

    counter = prometheus_client.Counter("inc", "")
    sizes = prometheus_client.Histogram("update", "", buckets=[2**i for i in range(14)])

    def inc() -> None:
        for _ in VALUES:
            counter.inc()

    def update() -> None:
        for value in VALUES:
            sizes.observe(value)

    def sample(name: str) -> Callable[[], float]:
        return lambda: prometheus_client.REGISTRY.get_sample_value(name) or 0

    return {"inc": (inc, sample("inc_total")), "update": (update, sample("update_count"))}


def prometheus_multiprocess(stack: ExitStack) -> dict[str, Work]:
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
    return prometheus(stack)


def opentelemetry(_: ExitStack) -> dict[str, Work]:
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    reader: Any = InMemoryMetricReader()
    counter = MeterProvider(metric_readers=[reader]).get_meter("bench").create_counter("inc")

    def inc() -> None:
        for _ in VALUES:
            counter.add(1)

    def total() -> float:
        metric = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics[0]
        return float(metric.data.data_points[0].value)

    return {"inc": (inc, total)}


LIBRARIES = {
    "udfmetrics": ours,
    "PyFlink": pyflink,
    "prometheus_client": prometheus,
    "prometheus_client multiprocess": prometheus_multiprocess,
    "OpenTelemetry": opentelemetry,
}


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    calls: Counter[str] = Counter()
    with ExitStack() as stack:
        works = LIBRARIES[sys.argv[1]](stack)
        for name in map(str.strip, sys.stdin):
            loop, total = works[name]
            before, start = calls[name], time.thread_time_ns()
            while (elapsed := time.thread_time_ns() - start) < TURN:
                loop()
                calls[name] += len(VALUES)
            if total() != calls[name]:
                raise RuntimeError(f"{name}: counted {total()} of {calls[name]} calls")
            print(calls[name], elapsed / (calls[name] - before), flush=True)


if __name__ == "__main__":
    main()

"""Runs bundles as Beam's worker does, with no JVM. Prints what each would tell Flink, as JSON.

Each argument is one bundle's statements, which find two functions' groups, `a` and `b`. With
STOCK set, those are PyFlink's.
"""

import json
import os
import sys

from apache_beam.metrics import monitoring_infos
from apache_beam.metrics.execution import MetricsContainer
from apache_beam.runners.worker import statesampler
from apache_beam.utils.counters import CounterFactory
from pyflink.fn_execution.metrics.process.metric_impl import GenericMetricGroup

from udfmetrics.flink._link import Link


def report(container):
    values = {}
    for info in container.to_runner_api_monitoring_infos("step").values():
        value = monitoring_infos.extract_metric_result_map_value(info)
        labels = info.labels
        key = " ".join([labels["NAME"], labels["NAMESPACE"], labels["PTRANSFORM"], info.urn])
        if monitoring_infos.is_distribution(info):
            value = [value.count, value.sum, value.min, value.max]
        values[key] = getattr(value, "value", value)
    return values


def main():
    sampler = statesampler.StateSampler("worker", CounterFactory())
    statesampler.set_current_tracker(sampler)
    container = MetricsContainer("step")
    stock = GenericMetricGroup(None, None)
    links = [] if os.environ.get("STOCK") else [Link(stock, {}), Link(stock, {})]
    groups = dict(zip("ab", [link.group for link in links] or [stock, stock]))
    for statements in sys.argv[1:]:
        with sampler.scoped_state("step", "process", metrics_container=container):
            early = report(container)
            exec(statements, groups)
            for link in links:
                link.sync()
        print(json.dumps({"early": early, "end": report(container)}))
        container.reset()


if __name__ == "__main__":
    main()

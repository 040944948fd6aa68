"""Metrics for Flink UDFs and any other Python process, served by the udfmetrics daemon.

>>> rows = udfmetrics.metric_group(job_name="orders").counter("rows")
>>> rows.inc()
"""

from udfmetrics import _health, _native
from udfmetrics._native import Counter, Distribution, Gauge, Meter, MetricGroup, __version__

__all__ = [
    "Counter",
    "Distribution",
    "Gauge",
    "Meter",
    "MetricGroup",
    "__version__",
    "metric_group",
]


def metric_group(**scope_variables: object) -> MetricGroup:
    """Returns the group at operator scope whose series carry `scope_variables` as labels.

    Equal variables give the same group. Values are converted with `str`.
    """
    _health.count_log_records()
    return _native._shared_group(scope_variables)

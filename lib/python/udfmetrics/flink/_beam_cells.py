"""Hands figures to Beam, which takes them to Flink when the bundle ends.

Beam's own cells build a whole message for each metric and bundle, changed or not, while the task
waits. These build it once, and are in a bundle only if they were written.
"""

from __future__ import annotations

from typing import Any

from apache_beam.coders.coder_impl import create_OutputStream  # type: ignore
from apache_beam.metrics import cells, monitoring_infos  # type: ignore
from apache_beam.metrics.execution import MetricsEnvironment, _TypedMetricName  # type: ignore

_Figures = tuple[int, ...]


def _encoded(figures: _Figures) -> bytes:
    stream = create_OutputStream()
    for figure in figures:
        stream.write_var_int64(figure)
    payload: bytes = stream.get()
    return payload


class _Cell:
    """What one bundle has written to a metric."""

    beams_class: Any
    nothing: bytes  # the payload that leaves Flink's value as it is

    def __init__(self, beams_metric: Any) -> None:
        name = beams_metric.metric_name
        self._key = _TypedMetricName(type(self), name)
        sample = self.beams_class()
        sample.update(0)
        self._message = sample.to_runner_api_monitoring_info(name, "")
        self._transform = ""
        self.figures: _Figures = ()

    def write(self, *figures: int) -> None:
        """Functions that share an operator may each write a metric of one name."""
        cell = MetricsEnvironment.current_container().metrics.setdefault(self._key, self)
        if cell.figures:
            figures = self.merged(cell.figures, figures)
        cell._message.payload = _encoded(figures)
        cell.figures = figures

    @staticmethod
    def merged(old: _Figures, new: _Figures) -> _Figures:
        return new

    # Beam's container calls these two.
    def reset(self) -> None:
        self.figures = ()

    def to_runner_api_monitoring_info(self, name: Any, transform: str) -> Any:
        if transform != self._transform:
            self._transform = self._message.labels[monitoring_infos.PTRANSFORM_LABEL] = transform
        if not self.figures:  # a runner may ask in the middle of a bundle
            self._message.payload = self.nothing
        return self._message


class Counter(_Cell):
    """Takes the increase."""

    beams_class = cells.CounterCell
    nothing = _encoded((0,))

    @staticmethod
    def merged(old: _Figures, new: _Figures) -> _Figures:
        return (old[0] + new[0],)


class Gauge(_Cell):
    """Takes the time in milliseconds, and the value."""

    beams_class = cells.GaugeCell
    nothing = _encoded((0, 0))


class Distribution(_Cell):
    """Takes the count, sum, minimum and maximum of new values."""

    beams_class = cells.DistributionCell
    nothing = _encoded((0, 0, 2**63 - 1, -(2**63)))

    @staticmethod
    def merged(old: _Figures, new: _Figures) -> _Figures:
        return old[0] + new[0], old[1] + new[1], min(old[2], new[2]), max(old[3], new[3])


def drop_unwritten() -> None:
    """Flink keeps the value of a metric that a bundle leaves out."""
    in_bundle = MetricsEnvironment.current_container().metrics
    for key, cell in list(in_bundle.items()):
        if isinstance(cell, _Cell) and not cell.figures:
            del in_bundle[key]

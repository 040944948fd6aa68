"""Copies values into Flink's own group, for its Web UI and its other reporters.

Flink takes only 64-bit integers from Python, so the copies are truncated as stock values are.
"""

from __future__ import annotations

import abc
import contextlib
import importlib
import logging
import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from udfmetrics._native import Metric

# Takes a metric's totals, in the form that Metric._totals gives for its kind.
_Writer = Callable[[Any], None]
# Takes the count, sum, minimum and maximum of new values.
_BatchWriter = Callable[[int, int, int, int], None]
_LIMIT = 2**63 - 1


def _int64(value: float) -> int:
    return int(max(-_LIMIT, min(value, _LIMIT)))


class Mirror(abc.ABC):
    def __init__(self) -> None:
        self._writers: dict[Metric, _Writer] = {}

    def copy(self, changes: Iterable[tuple[Metric, Any]]) -> None:
        """A metric that Flink will not take is logged once and left out."""
        for metric, totals in changes:
            try:
                writer = self._writers.get(metric)
                if writer is None:
                    writer = self._writers[metric] = self._new_writer(metric)
                writer(totals)
            except Exception as error:
                self._writers[metric] = lambda totals: None
                logging.getLogger("udfmetrics").warning(
                    "Metric %r is served by udfmetrics, but not by Flink: %r", metric._name, error
                )

    def set_marker(self, name: str, token: int) -> None:
        self._gauge(self._root(), name)(token)

    def _new_writer(self, metric: Metric) -> _Writer:
        group, name = self._root(), metric._name
        for part, extra in metric._path:
            group = group.add_group(part, extra)
        if metric._kind == "counter":
            return _by_difference(self._adder(group.counter(name), "inc"))
        if metric._kind == "meter":
            return _by_difference(self._adder(group.meter(name, metric._span), "mark_event"))
        if metric._kind == "gauge":
            return _when_finite(self._gauge(group, name))
        return _by_batch(self._distribution(group, name))

    @abc.abstractmethod
    def _root(self) -> Any:
        """PyFlink's group of the operator."""

    @abc.abstractmethod
    def _adder(self, metric: Any, method: str) -> Callable[[int], None]:
        """Gives the function that adds to PyFlink's counter or meter, as its `method` does."""

    @abc.abstractmethod
    def _gauge(self, group: Any, name: str) -> Callable[[int], None]:
        """Gives the function that sets a gauge."""

    @abc.abstractmethod
    def _distribution(self, group: Any, name: str) -> _BatchWriter:
        """Gives the function that adds to a distribution."""


class BeamMirror(Mirror):
    """Process mode. Beam keeps only what a bundle's own thread writes during the bundle."""

    def __init__(self, group_class: Any) -> None:
        super().__init__()
        self._group_class = group_class
        self._cells: Any = None

    def copy(self, changes: Iterable[tuple[Metric, Any]]) -> None:
        super().copy(changes)
        if self._cells:
            with contextlib.suppress(Exception):  # a cell that stays in reports no change
                self._cells.drop_unwritten()

    def _root(self) -> Any:
        # Only here, where a Beam that is not as expected costs no more than a warning.
        self._cells = importlib.import_module("udfmetrics.flink._beam_cells")
        # A group only spells a name here, and PyFlink would search a shared one linearly.
        return self._group_class(None, None)

    def _adder(self, metric: Any, method: str) -> Callable[[int], None]:
        add: Callable[[int], None] = self._cells.Counter(metric._inner_counter).write
        return add

    def _gauge(self, group: Any, name: str) -> Callable[[int], None]:
        group.gauge(name, None)
        cell = self._cells.Gauge(group._beam_gauge[name])
        return lambda value: cell.write(time.time_ns() // 1_000_000, value)

    def _distribution(self, group: Any, name: str) -> _BatchWriter:
        beams = group.distribution(name)._inner_distribution
        add: _BatchWriter = self._cells.Distribution(beams).write
        return add


class JavaMirror(Mirror):
    """Thread mode, where the group wraps Flink's Java object."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self._stock = stock

    def _root(self) -> Any:
        return self._stock

    def _adder(self, metric: Any, method: str) -> Callable[[int], None]:
        add: Callable[[int], None] = getattr(metric, method)
        return add

    def _gauge(self, group: Any, name: str) -> Callable[[int], None]:
        from pemja import findClass  # type: ignore

        # This Java gauge holds a number, so no reporter's thread has to call into Python.
        holder = findClass("org.apache.flink.python.metric.embedded.MetricDistribution")()
        unregistered = [name]

        def set_value(value: int) -> None:
            holder.update(value)
            if unregistered:  # only now, since the plugin may read a marker at once
                group._metrics.gauge(unregistered.pop(), holder)

        return set_value

    def _distribution(self, group: Any, name: str) -> _BatchWriter:
        set_value = self._gauge(group, name)
        return lambda count, total, low, high: set_value(total // count)


def _by_difference(add: Callable[[int], None]) -> _Writer:
    copied = 0

    def write(count: int) -> None:
        nonlocal copied
        add(_int64(count - copied))
        copied = count

    return write


def _when_finite(set_value: Callable[[int], None]) -> _Writer:
    def write(value: float | None) -> None:
        if value is not None and math.isfinite(value):
            set_value(_int64(value))

    return write


def _by_batch(add: _BatchWriter) -> _Writer:
    copied_count = copied_sum = 0

    def write(totals: tuple[int, float, float, float]) -> None:
        nonlocal copied_count, copied_sum
        count, total, low, high = totals
        if count > copied_count:
            whole = _int64(total)
            add(count - copied_count, _int64(whole - copied_sum), _int64(low), _int64(high))
            copied_count, copied_sum = count, whole

    return write

"""Ties one root group to the Flink operator that it belongs to.

A Python worker cannot see its job or operator. So the group gets a random token, which also goes to
Flink as the value of a gauge, the marker. The plugin finds the marker in the operator's group, and
gives the daemon the variables for that token.
"""

from __future__ import annotations

import itertools
import logging
import os
import sys
import threading
import weakref
from typing import Any

from udfmetrics import _native
from udfmetrics.flink._mirror import BeamMirror, JavaMirror, Mirror

_VARIABLES = {
    "task_name": "task_name",
    "subtask_index": "index_of_this_subtask",
    "task_attempt_num": "attempt_number",
}
# Chained functions have a group each in one operator, so their markers need different names.
_marker_numbers = itertools.count()
_this_thread = threading.local()


def known_variables(context: Any) -> dict[str, object]:
    """What a function's context, or the message that it is made from, tells of the task."""

    def field(name: str) -> object:
        getter = getattr(context, "get_" + name, None)
        return getter() if getter else getattr(context, name, None)

    if hasattr(context, "_runtime_context"):
        return {}  # thread mode, where Flink's group has them all
    found = {variable: field(name) for variable, name in _VARIABLES.items()}
    return found if found["task_name"] else {}


def in_thread_mode() -> bool:
    return "pyflink.fn_execution.embedded.operation_utils" in sys.modules


def _note_pyflink() -> None:
    """Lets `udfmetrics doctor` tell PyFlink's workers from other Python processes."""
    release = getattr(sys.modules.get("pyflink.version"), "__version__", "of unknown release")
    mode = "thread" if in_thread_mode() else "process"
    _native._set_note("pyflink", f"PyFlink {release}, {mode} mode")


class Link:
    """Takes over from `stock`, PyFlink's own group, which gets a marker and copies of values."""

    def __init__(self, stock: Any, variables: dict[str, object], mirror: bool = True) -> None:
        self._mirror: Mirror | None
        if not in_thread_mode():
            self._mirror = BeamMirror(type(stock))
        elif hasattr(stock, "_metrics"):
            self._mirror = JavaMirror(stock)
            flinks = dict(stock._metrics.getAllVariables())
            variables = {name[1:-1]: value for name, value in flinks.items()}
        else:
            self._mirror = None  # PyFlink's group for a Table function in thread mode leads nowhere
        self._copies = mirror
        self._token = int.from_bytes(os.urandom(8), "little") >> 1 | 1 if self._mirror else 0
        self._marker = f"udfmetrics_{'mirror' if mirror else 'scope'}_{next(_marker_numbers)}"
        self._marked = False
        _note_pyflink()
        self._variables = variables
        self._roots: list[_native.MetricGroup] = []
        self.group = self.new_root()

    @classmethod
    def beside(cls, stock: Any, variables: dict[str, object], mirror: bool) -> Link:
        """A link that needs no hook: PyFlink calls its own gauges at the end of each bundle."""
        link = cls(stock, variables, mirror and not in_thread_mode())
        if in_thread_mode():
            link._mark()
        else:
            stock.gauge(link._marker, link._sync_as_gauge)
        return link

    def new_root(self, *, verbatim: bool = False) -> _native.MetricGroup:
        """A group with this link's scope and life. Only the first is copied to Flink."""
        root = _native._root_group(self._variables, self._token, "last", verbatim=verbatim)
        self._roots.append(root)
        if in_thread_mode():
            _close_with_interpreter(root)
        return root

    def sync(self) -> None:
        """Brings Flink up to date. Call it on the function's thread; it never raises."""
        self.group._call_gauges()
        if self._mirror is None or not self._copies:
            return
        changes = self.group._changes()
        if changes or len(self._roots) > 1:  # an operator without metrics shows no marker
            self._mark()
        if self._copies:
            self._mirror.copy(changes)

    def close(self) -> None:
        for root in self._roots:
            root._close()

    def _mark(self) -> None:
        if self._mirror is not None and not self._marked:
            self._marked = True
            try:
                self._mirror.set_marker(self._marker, self._token)
            except Exception as error:
                self._copies = False  # without a marker, the plugin would forward the copies
                logging.getLogger("udfmetrics").warning(
                    "Flink's metric group is not as udfmetrics expects, so these metrics lack "
                    "their job's labels and are not copied to Flink: %r",
                    error,
                )

    def _sync_as_gauge(self) -> int:
        self.sync()
        return self._token


class _InterpreterLife:
    """Freed with an operator's embedded interpreter, each of which has its own thread state."""


def _close_with_interpreter(group: _native.MetricGroup) -> None:
    """Flink does not close a cancelled Table function, and the process lives on."""
    if not hasattr(_this_thread, "life"):
        _this_thread.life = _InterpreterLife()
    weakref.finalize(_this_thread.life, group._close)

"""Gives unchanged PyFlink functions our metric group. _udfmetrics_autoload calls `patch`.

PyFlink wraps the functions that it has fused into one step in an *operation*. Each operation with
metrics on, in any API and mode, passes once through `_intercept` before its functions open.
"""

from __future__ import annotations

import functools
import importlib
import threading
import time
from collections.abc import Callable, Iterator
from types import GeneratorType, ModuleType
from typing import Any

from udfmetrics.flink import _functions, _task
from udfmetrics.flink._link import Link, in_thread_mode, known_variables

# Thread mode has no bundles. These calls sync instead, at most once a period.
_THREAD_MODE_CALLS = ("open", "process_element", "process_element1", "process_element2", "on_timer")
_THREAD_MODE_PERIOD = 0.2

_being_built = threading.local()
_originals: list[tuple[object, str, object]] = []


def patch(module: ModuleType) -> None:
    """Hooks a module that has just been imported. If it is not as expected, unhooks all and raises.

    Operations that exist already keep their groups.
    """
    try:
        _patch(module)
    except Exception:
        while _originals:
            setattr(*_originals.pop())
        raise


def _replace(owner: object, name: str, value: object) -> None:
    _originals.append((owner, name, getattr(owner, name)))
    setattr(owner, name, value)


def _patch(module: ModuleType) -> None:
    name = module.__name__.removeprefix("pyflink.fn_execution.")
    if name == "table.operations":
        _patch_operation(module.BaseOperation)
        _watch_functions(module.BaseOperation)
    elif name == "table.async_function.operations":
        _patch_operation(module.AsyncScalarFunctionOperation)
        _watch_functions(module.AsyncScalarFunctionOperation)
    elif name == "datastream.process.operations":
        _patch_operation(module.Operation)
        _watch_functions(module.StatelessOperation)
        _watch_functions(module.StatefulOperation)
    elif name == "datastream.process.async_function.operation":
        _watch_functions(module.AsyncOperation)
        _replace(module, "pickle", _patch_unpickling())  # it alone uses Python's own
    elif name == "datastream.embedded.runtime_context":
        _patch_embedded_context(module.StreamingRuntimeContext)
    elif name == "datastream.embedded.operations":
        extract = _hooked_extract(module.extract_process_function)
        _replace(module, "extract_process_function", extract)


@functools.cache
def _patch_unpickling() -> ModuleType:
    """Hooks and returns the module through which functions reach a worker."""
    pickle = importlib.import_module("pyflink.fn_execution.pickle")
    _replace(pickle, "loads", _functions.wrapping(pickle.loads))
    return pickle


def _intercept(operation: Any, link: Link) -> None:
    """A subclass's __init__ may still be running, but its methods are in place."""
    close = operation.close

    def close_and_unlink() -> None:
        try:
            close()
        finally:
            if in_thread_mode():
                link.sync()
            link.close()

    operation.close = close_and_unlink
    if in_thread_mode():
        _sync_between_records(operation, link)


def _patch_operation(cls: Any) -> None:
    """`cls` makes PyFlink's group in __init__, and calls _update_gauge when a bundle ends."""
    init = cls.__init__
    if not hasattr(cls, "_update_gauge"):
        raise AttributeError(f"{cls.__name__} has no _update_gauge")

    @functools.wraps(init)
    def hooked_init(self: Any, serialized_fn: Any, *args: Any, **kwargs: Any) -> None:
        init(self, serialized_fn, *args, **kwargs)
        stock = getattr(self, "base_metric_group", None)
        if stock is None:  # python.metric.enabled is false
            return
        if in_thread_mode():
            stock = _task.group_of_opening_operator() or stock
        link = Link(stock, known_variables(getattr(serialized_fn, "runtime_context", None)))
        self._udfmetrics_link = link
        self.base_metric_group = link.group
        self._update_gauge = lambda group: link.sync()
        _intercept(self, link)

    _replace(cls, "__init__", hooked_init)


def _watch_functions(cls: Any) -> None:
    """`cls` unpickles its functions in __init__. They get health metrics."""
    init = cls.__init__
    _patch_unpickling()

    @functools.wraps(init)
    def hooked_init(self: Any, *args: Any, **kwargs: Any) -> None:
        with _functions.loading() as functions:
            init(self, *args, **kwargs)
        functions.attach(getattr(self, "_udfmetrics_link", None))

    _replace(cls, "__init__", hooked_init)


def _patch_embedded_context(cls: Any) -> None:
    init, get_stock_group = cls.__init__, cls.get_metrics_group

    @functools.wraps(init)
    def hooked_init(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        link = _being_built.link = Link(get_stock_group(self), {})
        self.get_metrics_group = lambda: link.group

    _replace(cls, "__init__", hooked_init)


def _hooked_extract(extract: Callable[..., Any]) -> Callable[..., Any]:
    """`extract` makes one context, and returns the operation that uses it."""
    _patch_unpickling()

    @functools.wraps(extract)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        with _functions.loading() as functions:
            operation = extract(*args, **kwargs)
        # PyFlink keeps this function by name, so it may be called after the rest is unhooked.
        if link := vars(_being_built).pop("link", None):
            functions.attach(link)
            _intercept(operation, link)
        return operation

    return hooked


def _sync_between_records(operation: Any, link: Link) -> None:
    due = 0.0

    def sync_if_due() -> None:
        nonlocal due
        if time.monotonic() >= due:
            link.sync()
            due = time.monotonic() + _THREAD_MODE_PERIOD

    def sync_after(results: Iterator[Any]) -> Iterator[Any]:
        yield from results
        sync_if_due()

    def syncing(call: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any) -> Any:
            result = call(*args)
            if isinstance(result, GeneratorType):  # the function has not run yet
                return sync_after(result)
            sync_if_due()
            return result

        return wrapper

    for name in _THREAD_MODE_CALLS:
        if hasattr(operation, name):
            setattr(operation, name, syncing(getattr(operation, name)))

"""Finds the operator of a Table function in thread mode, which PyFlink does not pass to Python."""

from __future__ import annotations

import logging
import re
from typing import Any

_EMBEDDED = re.compile(r"org\.apache\.flink\.table\..*\.EmbeddedPython\w+")


def group_of_opening_operator() -> Any:
    """The group that a DataStream function would get from PyFlink, or None. Call it in `open`."""
    try:
        from pyflink.fn_execution.metrics.embedded import metric_impl  # type: ignore

        return metric_impl.MetricGroupImpl(_opening_operator().getMetricGroup())
    except Exception as error:
        logging.getLogger("udfmetrics").warning(
            "udfmetrics cannot find this function's operator, so its metrics lack their job's "
            "labels and are not copied to Flink: %r",
            error,
        )
        return None


def _opening_operator() -> Any:
    """Python runs on the task's thread. A task opens its last operator first."""
    from pemja import findClass  # type: ignore

    fields = findClass("org.apache.commons.lang3.reflect.FieldUtils")
    classes = findClass("org.apache.commons.lang3.ClassUtils")

    def follow(value: Any, *names: str) -> Any:
        for name in names:
            value = fields.readField(value, name, True)
        return value

    java = int(findClass("java.lang.System").getProperty("java.specification.version"))
    runnable = ("holder", "task") if java >= 19 else ("target",)
    thread = findClass("java.lang.Thread").currentThread()
    wrapper = follow(thread, *runnable, "invokable", "operatorChain", "mainOperatorWrapper")
    while wrapper is not None:
        operator = wrapper.getStreamOperator()
        is_embedded = _EMBEDDED.fullmatch(classes.getName(operator))
        if is_embedded and follow(operator, "interpreter") is not None:
            return operator
        wrapper = follow(wrapper, "next")
    raise LookupError("no operator of the task has an interpreter")

"""The switch for health metrics, and the counting of log records."""

from __future__ import annotations

import functools
import logging
import os
from typing import Any

from udfmetrics import _native


def is_on() -> bool:
    return os.environ.get("UDFMETRICS_HEALTH", "").lower() not in ("0", "false", "off")


@functools.cache
def count_log_records() -> None:
    """Counts records as they are made. A handler would turn off basicConfig and the last resort."""
    if not is_on():
        return
    make = logging.getLogRecordFactory()

    def make_and_count(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        _native._count_log_record(record.levelno)
        return record

    logging.setLogRecordFactory(make_and_count)

"""The pytest plugin. Every run loads it, so it imports udfmetrics only for a test that asks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from udfmetrics.testing import Harness


@pytest.fixture
def udf_harness() -> Iterator[Harness]:
    """Opens UDFs without Flink, reads their metrics, and closes them after the test."""
    from udfmetrics.testing import Harness

    with Harness() as harness:
        yield harness

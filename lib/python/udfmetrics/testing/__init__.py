"""Opens a UDF and reads its metrics with no JVM and no daemon.

>>> with Harness() as harness:
...     harness.open(Parse()).eval("")
...     assert harness.counter("parse.errors") == 1

In pytest, the fixture `udf_harness` is such a Harness.
"""

from udfmetrics.testing._contexts import FunctionContext, RuntimeContext
from udfmetrics.testing._harness import Harness, Observations

__all__ = ["FunctionContext", "Harness", "Observations", "RuntimeContext"]

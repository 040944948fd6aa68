"""Scrapes of other sizes and shapes than the large set, as Prometheus asks for them."""

import urllib.request

from bench.harness import SCOPE_SOURCE, Rig, check, median_fetch_ms, total_of
from bench.report import Row
from support.scrape import OPERATOR
from support.waiting import wait_for

PROMETHEUS = "Accept: application/openmetrics-text;version=1.0.0\r\nAccept-Encoding: gzip\r\n"

# (what, scopes, metrics in each, how one is made, the sample that adds up to one for each)
SHAPES = [
    ("100 series", 10, 10, "group.counter(f'm{m}').inc()", "m"),
    ("100,000 series in 20,000 families", 5, 20_000, "group.counter(f'm{m}').inc()", "m"),
    ("100,000 series in one family", 1000, 100, "group.add_group('k', m).counter('m').inc()", "k"),
    ("10,000 Python gauges", 100, 100, "group.gauge(f'm{m}', lambda: 1)", "m"),
    (
        "10,000 distributions",
        10_000,
        1,
        "for _ in range(200): group.distribution('m').update(random.lognormvariate(3, 1))",
        None,
    ),
]

# The children wait on a pipe, which closes when their parent is killed.
MANY_WORKERS = """
waiting, held = os.pipe()
for _ in range(1000):
    if os.fork() == 0:
        os.close(held)
        udfmetrics.metric_group().gauge("alive", lambda: 1)
        udfmetrics.metric_group().counter("rows").inc()
        os.read(waiting, 1)
        os._exit(0)
"""


def _time(what, scopes, metrics, statement, prefix):
    with Rig() as rig:
        rig.worker(
            f"{SCOPE_SOURCE}\nimport random\nrandom.seed(1)\n"
            f"for n in range({scopes}):\n"
            "    group = udfmetrics.metric_group(**scope(n))\n"
            f"    for m in range({metrics}):\n"
            f"        {statement}"
        )
        milliseconds = median_fetch_ms(rig.daemon.port, PROMETHEUS)
        with urllib.request.urlopen(rig.daemon.url + "/metrics") as response:
            served = total_of(response.read().decode(), OPERATOR + (prefix or "m_count"))
        check(what, served, scopes * metrics * (1 if prefix else 200))
    return Row(f"Scrape, {what}", milliseconds, "", None, "ms", None)


def _time_many_workers():
    with Rig() as rig:
        rig.worker(MANY_WORKERS)
        wait_for(lambda: rig.daemon.scrape().value(OPERATOR + "rows") == 1000, 120, 0.5)
        milliseconds = median_fetch_ms(rig.daemon.port, PROMETHEUS)
        check("the gauges' sum", rig.daemon.scrape().value(OPERATOR + "alive"), 1000)
    return Row("Scrape, 1,000 Python workers with a gauge each", milliseconds, "", None, "ms", None)


def run():
    return [*(_time(*shape) for shape in SHAPES), _time_many_workers()]

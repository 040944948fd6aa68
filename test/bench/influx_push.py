"""The daemon's CPU time for one push of the large set, to a server that only adds it up."""

import queue
import re

from bench.harness import LARGE, LARGE_TOTAL, Rig
from bench.report import Row
from support.stub import serve
from support.waiting import wait_for

PUSHES = 5
COUNT = re.compile(r"^taskmanager\S+ count=(\d+)i (\d+)$", re.MULTILINE)


def run():
    totals = {}  # by the time stamp of their push
    whole = queue.Queue()

    def answer(request):
        for count, stamp in COUNT.findall(request.body):
            totals[stamp] = totals.get(stamp, 0) + int(count)
            if totals[stamp] == LARGE_TOTAL:
                whole.put(stamp)
        return 204, ""

    with serve(answer) as port:
        keys = {
            "factory.class": "org.apache.flink.metrics.influxdb.InfluxdbReporterFactory",
            "host": "127.0.0.1",
            "port": port,
            "db": "bench",
            "interval": "500 ms",
        }
        with Rig({f"metrics.reporter.influx.{key}": value for key, value in keys.items()}) as rig:
            rig.worker(LARGE)
            whole.get(timeout=60)
            before = rig.daemon.cpu_seconds()
            wait_for(lambda: whole.qsize() >= PUSHES, 120)
            milliseconds = (rig.daemon.cpu_seconds() - before) / PUSHES * 1000
    return [
        Row("InfluxDB: the daemon's CPU time per push, large", milliseconds, "", None, "ms", None)
    ]

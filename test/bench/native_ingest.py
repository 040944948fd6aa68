"""Changed totals that the daemon takes from its socket for each second of its CPU time."""

import random
import struct
import threading
import urllib.request

from bench.harness import COUNTERS, Rig, check, fetch_ms, total_of
from bench.report import Row
from support import wire

RECORDS = 20_000_000
BATCH = 2_000_000


def _batches(ids):
    """Pushes in which every total is one more than in the push before."""
    push = b"".join(wire.total(id_, 0) for id_ in ids)
    rounds = BATCH // len(ids)
    for first in range(1, RECORDS // len(ids) + 1, rounds):
        batch = bytearray(push * rounds)
        totals = memoryview(batch).cast("Q")[1::3]
        totals[:] = memoryview(
            b"".join(struct.pack("<Q", n) * len(ids) for n in range(first, first + rounds))
        ).cast("Q")
        yield batch


def _rate(series, shuffled=False, scraped=False):
    declarations, ids = [], []
    for scope in range(series // COUNTERS):
        root = scope * (COUNTERS + 1) + 1
        declarations.append(wire.group(root, {"scope": str(scope)}))
        for counter in range(1, COUNTERS + 1):
            declarations.append(wire.metric(root + counter, root, f"c{counter}"))
            ids.append(root + counter)
    if shuffled:
        random.Random(1).shuffle(ids)
    with Rig() as rig, wire.RawWorker(rig.daemon.socket, *declarations) as worker:
        daemon, done = rig.daemon, threading.Event()
        fetch_ms(daemon.port)

        def scrape_each_second():
            while scraped and not done.is_set():
                fetch_ms(daemon.port)
                done.wait(1)

        scraper = threading.Thread(target=scrape_each_second)
        before = daemon.cpu_seconds()
        scraper.start()
        for batch in _batches(ids):
            worker.send(batch)
        used = daemon.cpu_seconds() - before
        done.set()
        scraper.join()
        with urllib.request.urlopen(daemon.url + "/metrics") as response:
            check("the total", total_of(response.read().decode(), "flink_"), RECORDS)
    return RECORDS / used / 1e6


def run():
    cases = {
        "1,000 series": _rate(1000),
        "100,000 series": _rate(100_000),
        "100,000 series, scraped each second": _rate(100_000, scraped=True),
    }
    rows = [
        Row(f"Native ingest, {name}", rate, "", None, "M/s", 20) for name, rate in cases.items()
    ]
    shuffled = _rate(100_000, shuffled=True)
    return [*rows, Row("Native ingest, 100,000 in random order", shuffled, "", None, "M/s", None)]

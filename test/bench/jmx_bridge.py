"""The JMX bridge with the large set, its default interval and the heap that the docs give."""

import time

from bench.harness import COUNTERS, LARGE, MIB, SCOPES, Rig, check, shares_of_a_core
from bench.report import Row
from support.jmx import BLOCK, OPERATOR, Bridge, Client, compile_client

OPTIONS = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=4"]  # the last is Java's default
WARM_UP_SECONDS, MEASURED_SECONDS = 10, 20


def run():
    with Rig(BLOCK) as rig:
        classes = compile_client(rig.directory)
        rig.worker(LARGE)
        bridge = Bridge(rig.daemon, OPTIONS)
        rig.callback(bridge.kill)
        port = bridge.wait_for_port()
        to_start = bridge.cpu_seconds()

        time.sleep(WARM_UP_SECONDS)
        own, daemons = shares_of_a_core([bridge, rig.daemon], MEASURED_SECONDS)

        client = Client(classes, port)
        rig.callback(client.kill)
        check("beans", client.ask("count", "*.counter_*:*"), [str(SCOPES * COUNTERS)])
        began = time.perf_counter()
        total = sum(bean["Count"] for bean in client.read(OPERATOR + "counter_7:*").values())
        to_read = time.perf_counter() - began
        check("the total", total, sum(7 * n + 1 for n in range(SCOPES)))
        memory = bridge.memory("VmHWM") / MIB
    figures = [
        ("the bridge's CPU time to start", to_start, "s"),
        ("the bridge's share of a core", own, "%"),
        ("the daemon's share of a core", daemons, "%"),
        ("the bridge's peak memory", memory, "MiB"),
        (f"a client finds and reads {SCOPES:,} beans", to_read * 1000, "ms"),
    ]
    return [
        Row(f"JMX, large: {what}", value, "", None, unit, None) for what, value, unit in figures
    ]

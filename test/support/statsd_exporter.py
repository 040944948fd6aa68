"""A real statsd_exporter on loopback, with no mapping. `make statsd-exporter` builds it."""

import os
import re
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from support.daemon import ROOT, Process
from support.scrape import Scrape
from support.waiting import free_port, wait_for

BINARY = Path(os.environ.get("STATSD_EXPORTER", ROOT / "build" / "statsd_exporter"))
DATAGRAM = 8192  # what Datadog's clients send over a Unix socket


def datagrams(lines, size=DATAGRAM):
    """Packs whole lines, given as text or bytes, into datagrams of at most `size` bytes."""
    packed, used = [], 0
    for line in lines:
        encoded = line.encode() if isinstance(line, str) else line
        if packed and used + len(encoded) > size:
            yield b"\n".join(packed)
            packed, used = [], 0
        packed.append(encoded)
        used += len(encoded) + 1
    if packed:
        yield b"\n".join(packed)


def send(path, payloads):
    """Sends datagrams to a Unix socket. It waits for room, so none is lost."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
        client.connect(str(path))
        for payload in payloads:
            client.send(payload)


def http_text(url):
    """The body, unparsed: parsing a large scrape takes long."""
    with urllib.request.urlopen(url, timeout=120) as response:
        return response.read().decode()


class StatsdExporter(Process):
    """Takes lines on the Unix datagram socket `socket` and the UDP port `udp_port`."""

    def __init__(self, directory):
        self.socket = Path(directory) / "exporter.sock"
        self.udp_port = free_port(socket.SOCK_DGRAM)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._marks = 0
        self.process = subprocess.Popen(
            [
                BINARY,
                f"--web.listen-address=127.0.0.1:{self.port}",
                f"--statsd.listen-unixgram={self.socket}",
                f"--statsd.listen-udp=127.0.0.1:{self.udp_port}",
                "--statsd.listen-tcp=",
                "--log.level=error",
            ]
        )

    def __enter__(self):
        try:
            wait_for(self._is_ready)
        except AssertionError:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def _is_ready(self):
        assert self.process.poll() is None, "statsd_exporter has ended"
        try:
            urllib.request.urlopen(self.url + "/-/ready", timeout=5).close()
        except urllib.error.URLError:
            return False
        return self.socket.exists()

    def feed(self, lines):
        """Sends `lines`, and waits until a scrape shows them, along with a gauge `fed`."""
        self._marks += 1
        send(self.socket, datagrams([*lines, f"fed:{self._marks}|g"]))
        mark = re.compile(rf"^fed {self._marks}$", re.MULTILINE)
        wait_for(lambda: mark.search(self.text()), timeout=120, interval=0.1)

    def text(self):
        return http_text(self.url + "/metrics")

    def scrape(self):
        return Scrape(self.text())

"""The JMX bridge and a plain JDK client, as child processes."""

import re
import subprocess
from pathlib import Path

from support.daemon import ROOT, Process
from support.waiting import wait_for

JAVA = ["java", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-XX:TieredStopAtLevel=1"]
JMX = "metrics.reporter.jmx."
OPERATOR = "org.apache.flink.taskmanager.job.task.operator."
BLOCK = {
    JMX + "factory.class": "org.apache.flink.metrics.jmx.JMXReporterFactory",
    JMX + "port": 0,
}


class Bridge(Process):
    def __init__(self, daemon, options=()):
        self._log = daemon.directory / "bridge.log"
        command = [*JAVA, *options, "-jar", ROOT / "build" / "udfmetrics-flink.jar"]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, env=daemon.env, stderr=log)

    def log(self):
        return self._log.read_text()

    def wait_for_port(self):
        def announced():
            assert self.process.poll() is None, self.log()
            return re.search(r"serving JMX on 127\.0\.0\.1:(\d+)", self.log())

        return int(wait_for(announced, timeout=120)[1])


class Client(Process):
    def __init__(self, classes, port):
        self.process = subprocess.Popen(
            [*JAVA, "-cp", classes, "JmxClient", str(port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def ask(self, *words):
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        lines = []
        while (line := self.process.stdout.readline()) != "\n":
            assert line, "the client has ended"
            lines.append(line.rstrip("\t\n"))
        return lines

    def read(self, pattern):
        """The attributes of each matching bean: a Long as int, a Double as float."""
        beans = {}
        for name, *attributes in (line.split("\t") for line in self.ask("read", pattern)):
            if name == "error":  # a bean went while it was read
                return self.read(pattern) if "InstanceNotFound" in attributes[0] else attributes
            fields = (attribute.split("=") for attribute in attributes)
            beans[name] = {k: {"Long": int, "Double": float}[kind](v) for k, kind, v in fields}
        return beans


def compile_client(directory):
    source = Path(__file__).with_name("JmxClient.java")
    subprocess.run(["javac", "-d", directory, source], check=True)
    return directory

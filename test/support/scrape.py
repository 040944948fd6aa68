"""A parsed scrape, checked for validity."""

import re
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

OPERATOR = "flink_taskmanager_job_task_operator_"
_COUNTER = re.compile(r"^(# TYPE \S+) counter$", re.MULTILINE)


class Scrape:
    def __init__(self, text):
        self.text = text
        self.types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", text, re.MULTILINE))
        assert len(self.types) == len(re.findall(r"^# TYPE ", text, re.MULTILINE)), "split family"
        self.samples = {}
        # The parser would append _total to a counter's samples, which Prometheus does not do.
        for family in text_string_to_metric_families(_COUNTER.sub(r"\1 untyped", text)):
            for sample in family.samples:
                key = (sample.name, frozenset(sample.labels.items()))
                assert key not in self.samples, f"served twice: {key}"
                self.samples[key] = sample.value

    @classmethod
    def of(cls, url):
        with urllib.request.urlopen(url, timeout=60) as response:
            return cls(response.read().decode())

    def series(self, name, /, **labels):
        """(labels, value) of each sample called `name` that has at least these labels."""
        return [
            (dict(own), value)
            for (sample, own), value in self.samples.items()
            if sample == name and own >= labels.items()
        ]

    def value(self, name, /, **labels):
        """The value of the one matching sample, or None."""
        found = self.series(name, **labels)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def total(self, name, /, **labels):
        return sum(value for _, value in self.series(name, **labels))

    def refused(self, reason):
        return self.value("udfmetrics_refused_total", reason=reason)

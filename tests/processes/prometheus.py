"""Reads /metrics, and runs Prometheus's own checker."""

import os
import shutil
import subprocess
from dataclasses import dataclass

import requests
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from deployment import Replica


@dataclass
class Scrape:
    text: str

    def samples(self) -> list[Sample]:
        return [it for family in text_string_to_metric_families(self.text) for it in family.samples]

    def by(self, name: str, *labels: str) -> dict[tuple[str, ...], float]:
        """A metric's values under these labels, which must tell its series apart."""
        series = [it for it in self.samples() if it.name == name]
        values = {tuple(it.labels[label] for label in labels): it.value for it in series}
        assert len(values) == len(series), series
        return values

    def value(self, name: str) -> float:
        return self.by(name)[()]


def scrape(replica: Replica) -> Scrape:
    answer = requests.get(f"{replica.origin}/metrics", timeout=60)
    assert answer.status_code == 200, answer.text
    return Scrape(answer.text)


def promtool(*arguments: str | os.PathLike[str], given: str = "") -> None:
    program = shutil.which(os.environ.get("PROMTOOL", "promtool"))
    assert program, "Put Prometheus's promtool on the PATH, or name it in PROMTOOL"
    ran = subprocess.run([program, *arguments], input=given, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr

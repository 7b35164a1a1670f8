"""Reads the vendors' specs and samples, and remembers which samples were read."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The other vendors have only samples.
WITH_A_SPEC = ("aks", "eks", "gke", "ovh", "volcengine", "vultr")


@dataclass
class Sheets:
    folder: Path
    used: set[Path] = field(default_factory=set)

    def spec(self, vendor: str) -> dict[str, Any]:
        return json.loads((self.folder / vendor / "spec.json").read_bytes())

    def sample(self, vendor: str, name: str) -> Any:
        """A fresh copy, which the test may edit."""
        path = self.folder / vendor / "samples" / f"{name}.json"
        self.used.add(path)
        return json.loads(path.read_bytes())

    def samples(self, vendor: str) -> set[Path]:
        return {path for path in (self.folder / vendor / "samples").rglob("*") if path.is_file()}

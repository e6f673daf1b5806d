"""Content hashes: answers, verdicts and signatures are keyed by what decides them."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """A stable 128-bit hash of JSON-like values."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    hasher = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()

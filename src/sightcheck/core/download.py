"""A file that a benchmark needs, and where it comes from."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Download:
    url: str
    path: Path
    checksum: str | None = None  # "sha256:HEX" or "md5:HEX"
    member: str | None = None  # the URL is a zip, and this file in it is wanted
    others: tuple["Download", ...] = ()  # files that together stand in for this one, if it fails

    def by_hand(self) -> str:
        inside = f"{self.member} from " if self.member else ""
        return f"Put {inside}{self.url} at {self.path}"

"""Read a yes or a no, in English or Chinese."""

from sightcheck.reading.yes_no.reader import read_yes_no

__all__ = ["read_yes_no"]

"""Read which option an answer picks, by its letter or by its text."""

from sightcheck.reading.choice.reader import read_choice

__all__ = ["read_choice"]

"""Read each person's emotions, changes and rationale, from JSON or from prose."""

from sightcheck.reading.emotions.changes import Change
from sightcheck.reading.emotions.reader import Task, read_people
from sightcheck.reading.emotions.words import LABELS, label_of

__all__ = ["LABELS", "Change", "Task", "label_of", "read_people"]

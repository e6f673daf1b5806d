"""From other tools' answer files, and our own logs, to one kind of row."""

from sightcheck.benchmarks.answers.folders import read_answers
from sightcheck.benchmarks.answers.rows import AnswerRow, answer_rows

__all__ = ["AnswerRow", "answer_rows", "read_answers"]

"""Model-written and model-labelled examples of the wordings that current models use."""

from pathlib import Path

import pytest

from sightcheck.reading.choice import read_choice
from sightcheck.reading.emotions import read_people
from sightcheck.reading.objects import ObjectReader
from sightcheck.reading.yes_no import read_yes_no
from support.command import read_lines


def emotions(row):
    read = read_people(row["task"], row["response"], row["people"])
    return {who: getattr(answer, "changed", answer) for who, answer in read.items()}


READERS = {
    "choice": lambda row: read_choice(row["response"], row["options"]),
    "yes_no": lambda row: read_yes_no(row["response"], row["question"]),
    "objects": lambda row: [found.name for found in ObjectReader().mentions(row["response"])],
    "emotions": emotions,
}


@pytest.mark.parametrize("name", READERS)
def test_examples(name):
    rows = read_lines(Path(__file__).with_name("modern") / f"{name}.jsonl")
    read = [READERS[name](row) for row in rows]
    assert read == [row["parsed"] for row in rows]

"""CHAIR's readers: the words for each class, and annotated objects as those classes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sightcheck.core.errors import SightcheckError
from sightcheck.files.text import read_text
from sightcheck.reading.objects import ObjectReader
from sightcheck.reading.published_objects import PublishedReader, parse_synonyms

Vocabulary = Mapping[str, Sequence[str]]
Reader = ObjectReader | PublishedReader


@dataclass(frozen=True)
class Script:
    """A published script's way of finding objects. It needs its vocabulary as a file."""

    reader: Callable[[Vocabulary], PublishedReader]
    parse: Callable[[str], Vocabulary] = parse_synonyms


OPERA = Script(partial(PublishedReader, "opera"))
OFFICIAL = Script(partial(PublishedReader, "official"))


def parse_lines(text: str) -> Vocabulary:
    """Only the published scripts are picky about spaces and letter case."""
    lines = ([w.strip() for w in line.split(",") if w.strip()] for line in text.splitlines())
    return {words[0].lower(): words for words in lines if words}


def read_vocabulary(path: Path, script: Script | None) -> Vocabulary:
    if not (vocabulary := (script.parse if script else parse_lines)(read_text(path))):
        raise SightcheckError(f"{path} names no class. Write lines such as: dog, puppy, beagle")
    return vocabulary


def class_of(name: str, reader: Reader) -> str | None:
    """An annotated object as one of the reader's classes: "Sofa" is a couch."""
    if (plain := _plain(name)) in reader.classes:
        return plain
    found = reader.mentions(f"the {plain}")
    return found[0].name if len(found) == 1 else None


def strangers(names: Iterable[str], reader: Reader) -> list[str]:
    """The objects that are none of the reader's classes."""
    return sorted({_plain(name) for name in set(names) if class_of(name, reader) is None})


def _plain(name: str) -> str:
    return name.lower().replace("_", " ")

"""MME's own folders, read as rows like any table's, and its answer folder written back."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sightcheck.benchmarks.answers import AnswerRow, answer_rows, read_answers
from sightcheck.benchmarks.mme.tasks import task_named
from sightcheck.core.benchmark import Answer, AnswerSource, Item
from sightcheck.core.errors import SightcheckError
from sightcheck.core.fields import Fields
from sightcheck.files.atomic import write_text
from sightcheck.files.image_finder import IMAGE_SUFFIXES
from sightcheck.files.rows import Row
from sightcheck.files.tables import read_rows, table_files
from sightcheck.files.text import read_lines

_TASK_FILE = ("image", "question", "label", "response")


def read_mme_data(path: Path, fields: Fields) -> Iterator[Row]:
    tasks = _task_files(path)
    release = [*path.glob("*/*.txt"), *path.glob("*/questions_answers_YN/*.txt")]
    if release := sorted(file for file in release if _image_of(file) or "_YN" in file.parent.name):
        for file in release:
            image = _image_of(file) or file.parents[1] / "images" / f"{file.stem}.jpg"
            known = {
                "image": str(image.relative_to(path)),
                "category": file.relative_to(path).parts[0],
            }
            yield from _rows(file, ("question", "label"), known)
    elif tasks:
        for file in tasks:
            yield from _rows(file, _TASK_FILE[:3], {"category": file.stem})
    else:
        for file in table_files(path):
            yield from read_rows(file, fields)


def read_mme_answers(source: AnswerSource, fields: Fields) -> list[AnswerRow]:
    if not isinstance(source, Path) or not (files := _task_files(source)):
        return read_answers(source, fields, "mme")
    rows = [row for file in files for row in _rows(file, _TASK_FILE, {"category": file.stem})]
    if not rows:
        raise SightcheckError(f"There are no answers in {source}. Check that it is the right one.")
    return answer_rows(rows)


def write_official(answered: Sequence[tuple[Item, Answer]], folder: Path) -> None:
    lines: dict[str, list[str]] = {}
    for item, answer in sorted(answered, key=lambda pair: pair[0].cluster):  # read two by two
        cells = (item.extra["image"], item.question, item.truth.title(), answer.text)
        flat = (" ".join(cell.replace("\t", " ").splitlines()) for cell in cells)
        lines.setdefault(item.slices["task"], []).append("\t".join(flat) + "\n")
    for stale in folder.glob("*.txt"):
        stale.unlink()
    for task, written in lines.items():
        write_text(folder / f"{task}.txt", "".join(written))


def _task_files(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if file.suffix.lower() == ".txt" and task_named(file.stem)]


def _image_of(questions: Path) -> Path | None:
    folders = (questions.parent, questions.parent.parent / "images")
    paths = (folder / (questions.stem + suffix) for folder in folders for suffix in IMAGE_SUFFIXES)
    return next((path for path in paths if path.is_file()), None)


def _rows(file: Path, names: Sequence[str], known: Mapping[str, str]) -> list[Row]:
    """Lines of tab-separated cells, with no header and no quoting."""
    rows: list[Row] = []
    for number, line in enumerate(read_lines(file), 1):
        if line.isspace():
            continue
        cells = line.rstrip("\n").split("\t", len(names) - 1)
        if len(cells) == 1 and rows and names[-1] == "response":
            rows[-1].cells["response"] += "\n" + cells[0]  # an answer of several lines
        elif len(cells) < len(names):
            raise SightcheckError(
                f"{file}, line {number}: it has {len(cells)} cells. Give {', '.join(names)}, "
                "with tabs between."
            )
        else:
            if names[-1] == "label":  # an answer folder serves as data too
                cells[-1] = cells[-1].partition("\t")[0]
            record = {**known, **dict(zip(names, cells, strict=True))}
            rows.append(Row(record, str(file), f"line {number}", Fields()))
    return rows

"""Models by benchmarks, in the columns that papers use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sightcheck.core.metric import Better
from sightcheck.core.result import Difference, Estimate, Result, Run, Scale

ARROWS = {"higher": "↑", "lower": "↓", "neither": ""}

# The tables, each as its benchmarks' metrics and their titles.
_LAYOUT = (
    {
        "chair": {
            "chair_s": "CHAIR_S",
            "chair_i": "CHAIR_I",
            "recall": "Recall",
            "length": "Length",
        },
        "pope": {"f1": "POPE F1"},
        "mme": {"total": "MME"},
        "mmbench": {"accuracy": "MMBench"},
        "rating": {"accuracy": "A", "correctness": "C", "detailedness": "D"},
    },
    {
        "emotrans": {
            "ecd": "ECD",
            "esi": "ESI",
            "nep": "NEP",
            "avg": "Avg",
            "bertscore": "BERTScore",
            "rouge_l": "ROUGE-L",
            "bleu4": "BLEU-4",
            "llm_score": "LLM score",
        }
    },
)
INCOMPLETE, UNLIKE = "†", "‡"
NOTES = {
    INCOMPLETE: "incomplete: answers are missing or calls failed.",
    UNLIKE: "on other data, or scored differently, than the first figure in its column.",
}


@dataclass(frozen=True)
class Column:
    benchmark: str
    metric: str
    title: str
    better: Better


@dataclass(frozen=True)
class Cell:
    estimate: Estimate
    text: str
    marks: str = ""
    rank: int = 0  # 1 is the best in its column, and 0 is unranked


@dataclass(frozen=True)
class PaperTable:
    columns: Sequence[Column]
    rows: Sequence[tuple[str, Sequence[Cell]]]
    notes: Sequence[str]


def with_arrow(name: str, better: Better) -> str:
    return f"{name} {ARROWS[better]}".strip()


def interval(scale: Scale, found: Estimate | Difference) -> str:
    if found.low is None and found.high is None:
        return ""
    return f"[{scale.show(found.low)}, {scale.show(found.high)}]"


def paper_tables(runs: Sequence[Run]) -> list[PaperTable]:
    built_in = {name for layout in _LAYOUT for name in layout}
    others: dict[str, dict[str, str]] = {
        n: {} for r in runs for n in r.results if n not in built_in
    }
    tables = []
    for layout in (*_LAYOUT, others):
        columns = [c for name, titles in layout.items() for c in _columns(runs, name, titles)]
        chosen = [run for run in runs if run.results.keys() & layout.keys()]
        if columns:
            cells = zip(*(_cells(chosen, column) for column in columns), strict=True)
            rows = [(run.name, row) for run, row in zip(chosen, cells, strict=True)]
            tables.append(PaperTable(columns, rows, _notes(chosen, list(layout), rows)))
    return tables


def _columns(runs: Sequence[Run], benchmark: str, titles: dict[str, str]) -> list[Column]:
    """The usual columns; or, where no run has any of them, the first metric under its own name."""
    scales = {
        n: s for r in runs if benchmark in r.results for n, s in r.results[benchmark].scales.items()
    }
    usual = {metric: title for metric, title in titles.items() if metric in scales}
    chosen = usual or {metric: f"{benchmark} {metric}" for metric in list(scales)[:1]}
    return [Column(benchmark, m, title, scales[m].better) for m, title in chosen.items()]


def _cells(runs: Sequence[Run], column: Column) -> list[Cell]:
    results = [run.results.get(column.benchmark) for run in runs]
    first = next(r for r in results if r and column.metric in r.metrics)
    cells = []
    for result in results:
        if result is None or column.metric not in result.metrics:
            cells.append(Cell(Estimate(None), "-"))
            continue
        found = result.metrics[column.metric]
        marks = INCOMPLETE * (not result.complete) + UNLIKE * (_basis(result) != _basis(first))
        cells.append(Cell(found, result.scales[column.metric].show(found.value), marks))
    # Figures are ranked as printed, so equal ones tie, and only among those that are comparable.
    ranked = [cell for cell in cells if cell.text != "-" and not cell.marks]
    if column.better == "neither" or len(ranked) < 2:
        return cells
    order = sorted({cell.text for cell in ranked}, key=float, reverse=column.better == "higher")
    return [replace(c, rank=order.index(c.text) + 1) if c in ranked else c for c in cells]


def _basis(result: Result) -> object:
    scoring = {key: value for key, value in result.scoring.items() if key != "served"}
    return scoring, {outcome.id: outcome.truth for outcome in result.items}


def _notes(
    runs: Sequence[Run], benchmarks: Sequence[str], rows: Sequence[tuple[str, Sequence[Cell]]]
) -> list[str]:
    marks = "".join(cell.marks for _, cells in rows for cell in cells)
    results = [run.results[name] for name in benchmarks for run in runs if name in run.results]
    editions = dict.fromkeys(f"{r.benchmark} {r.edition}" for r in results if r.edition)
    data = [f"Data: {', '.join(editions)}."] if editions else []
    return [*(f"{mark} {note}" for mark, note in NOTES.items() if mark in marks), *data]

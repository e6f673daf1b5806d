"""Results, comparisons and lists of answers for a terminal. No text is ever taken as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sightcheck.core.result import Comparison, Estimate, Outcome, Result, Run, Scale
from sightcheck.report.paper import ARROWS, interval, paper_tables, with_arrow
from sightcheck.report.plain import printable

_WIDTH_IN_A_FILE = 160


class Terminal:
    def __init__(self, file: TextIO) -> None:
        self._console = Console(file=file, width=None if file.isatty() else _WIDTH_IN_A_FILE)

    def result(self, result: Result, show: str | None = None) -> None:
        counts = (f"{n:,} {what}" for what, n in result.counts.items() if n or what == "unparsed")
        edition = f" ({result.edition})" if result.edition else ""
        self._line(f"{result.benchmark}{edition}: {', '.join(counts)}", "bold")
        if not result.complete:
            self._line("INCOMPLETE: these figures cover only the answered items.", "bold red")
        scales = result.scales
        self._table(
            ["metric", "value", "95% interval"],
            (
                [with_arrow(n, scales[n].better), scales[n].show(e.value), interval(scales[n], e)]
                for n, e in result.metrics.items()
            ),
        )
        for dimension, values in result.slices.items():
            self._slices(dimension, values, scales)
        for reason in dict.fromkeys(result.skipped.values()):
            names = [name for name, why in result.skipped.items() if why == reason]
            self._line(f"Skipped {', '.join(names)}: {reason}")
        if result.usage:
            used = (f"{n:,} {what.replace('_', ' ')}" for what, n in result.usage.items() if n)
            self._line(f"Usage: {', '.join(used)}")
        for note in result.notes:
            self._line(note)
        self._line(f"Signature: {result.signature}\n", "dim")
        if show:
            self._answers(result, show)

    def comparison(self, comparison: Comparison) -> None:
        title = f"{comparison.benchmark}: {comparison.other} against {comparison.base}"
        mark = "" if comparison.complete else " (INCOMPLETE runs)"
        self._line(f"{title}, on {comparison.items:,} items{mark}", "bold")
        rows = []
        for name, found in comparison.metrics.items():
            scale = comparison.scales[name]
            p = "-" if found.p is None else "<0.001" if found.p < 0.001 else f"{found.p:.3f}"
            values = (
                scale.show(found.base),
                scale.show(found.other),
                scale.show(found.delta, True),
            )
            ends = interval(scale, found)
            rows.append(
                [
                    with_arrow(name, scale.better),
                    *values,
                    ends,
                    p,
                    scale.show(found.detectable),
                    found.verdict,
                ]
            )
        self._table(
            ["metric", "base", "other", "delta", "95% interval", "p", "detectable", "verdict"], rows
        )
        self._line(
            "detectable: the smallest true difference this sample would find 4 times in 5.", "dim"
        )
        self._line("With several runs, p and the verdict are corrected for their number.", "dim")
        for name, (base, other) in comparison.settings.items():
            self._line(f"Differs in {name}: {base} -> {other}")
        self._line("")

    def summary(self, runs: Sequence[Run]) -> None:
        for table in paper_tables(runs):
            header = ["model", *(f"{c.title} {ARROWS[c.better]}" for c in table.columns)]
            self._table(
                header, ([name, *(c.text + c.marks for c in cells)] for name, cells in table.rows)
            )
            for note in table.notes:
                self._line(note)

    def _slices(
        self,
        dimension: str,
        values: Mapping[str, Mapping[str, Estimate]],
        scales: Mapping[str, Scale],
    ) -> None:
        names = [
            n for n in scales if any(n in m and m[n].value is not None for m in values.values())
        ]

        def cell(name: str, found: Estimate) -> str:
            ends = interval(scales[name], found)
            return f"{scales[name].show(found.value)} {ends}".strip()

        grid = [[dimension, *names]]
        grid += [[value, *(cell(n, found[n]) for n in names)] for value, found in values.items()]
        if names:
            header, *rows = grid if len(names) <= len(values) else zip(*grid, strict=True)
            self._table(header, rows)

    def _answers(self, result: Result, show: str) -> None:
        chosen = [outcome for outcome in result.items if _is(outcome, show)]
        self._line(f"{len(chosen):,} {show} in {result.benchmark}", "bold")
        for outcome in chosen:
            self._line(f"{outcome.id}  {outcome.question}".strip(), "bold")
            parts = {
                "response": None if outcome.response is None else repr(outcome.response),
                "read as": outcome.parsed,
                "truth": outcome.truth,
                "error": outcome.error,
            }
            if "published" in outcome.detail:
                parts["published protocol"] = str(outcome.detail["published"])
            self._line("\n".join(f"    {k}: {v}" for k, v in parts.items() if v is not None))

    def _line(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def _table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for position, title in enumerate(header):
            table.add_column(
                Text(printable(title)), justify="right" if position else "left", overflow="fold"
            )
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self._console.print(table)
        self._console.print()


def _is(outcome: Outcome, kind: str) -> bool:
    if kind == "wrong":
        return outcome.correct is False
    return "published" in outcome.detail if kind == "differing" else outcome.status == kind

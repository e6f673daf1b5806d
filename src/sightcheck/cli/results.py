"""The commands that read output folders: `compare`, `report` and `show`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from sightcheck.cli import flags
from sightcheck.core.errors import SightcheckError, log
from sightcheck.core.result import UNDECIDED, Comparison, Run
from sightcheck.core.seeds import seed_groups
from sightcheck.files.atomic import write_text
from sightcheck.files.folder import REPORT, open_run
from sightcheck.report.formats import FORMATS
from sightcheck.report.paper import paper_tables
from sightcheck.report.terminal import Terminal
from sightcheck.report.veil import Veil
from sightcheck.scoring.compare import compare_runs, compare_where_possible, lacking_benchmarks
from sightcheck.workflow.choices import at_least
from sightcheck.workflow.compare import cut_short, open_given
from sightcheck.workflow.report import draw_figure, write_page

REGRESSION = 1

_SUFFIXES = {".tex": "latex", ".md": "markdown", ".csv": "csv"}


def compare(args: Namespace, stdout: TextIO) -> int:
    at_least(0, seed=args.seed)
    base, *others = runs = _runs(args)
    comparisons = compare_runs(
        base, others, args.intersect, args.seed, args.metric, args.choose_best
    )
    for comparison in comparisons:
        for warning in comparison.warnings:
            log.warning("%s, %s: %s", comparison.benchmark, comparison.other, warning)
    if args.json:
        stdout.writelines(json.dumps(comparison.to_json()) + "\n" for comparison in comparisons)
    else:
        Terminal(stdout).comparisons(comparisons, args.all)
    # With --intersect the user has said which items count, but not which benchmarks.
    answered = args.intersect or all(comparison.complete for comparison in comparisons)
    settled = answered and not any(map(cut_short, runs))
    if args.fail_on_regression:
        if failures := _gate_failures(runs, comparisons):
            log.error("Regression: %s.", "; ".join(failures))
            return REGRESSION
        settled &= _is_cleared(runs, comparisons)
    return flags.exit_status(settled, args)


def _gate_failures(runs: Sequence[Run], comparisons: Sequence[Comparison]) -> list[str]:
    lacking = lacking_benchmarks(runs)
    return [
        *(f"{c.other} on {c.benchmark}" for c in comparisons if c.regressed),
        *(f"{name} lacks {', '.join(benchmarks)}" for name, benchmarks in lacking.items()),
    ]


def _is_cleared(runs: Sequence[Run], comparisons: Sequence[Comparison]) -> bool:
    """Whether it can be told that the runs which have not regressed are sound."""
    groups = {group.name: group for group in seed_groups(runs)}

    def failed(name: str, benchmark: str) -> int:
        return max(result.counts["failed"] for result in groups[name].results(benchmark))

    doubts = []
    for found in (comparison for comparison in comparisons if not comparison.control):
        whose = f"{found.other} on {found.benchmark}"
        if found.verdict == "worse":
            log.info("Among so many benchmarks, the loss of %s may be chance, and passes.", whose)
        if found.verdict == UNDECIDED and found.trails:
            doubts.append(f"{whose}: it is worse unless answers that could not be read are right")
        if failed(found.other, found.benchmark) > failed(found.base, found.benchmark):
            doubts.append(f"{whose}: more of its calls failed than the baseline's")
    for doubt in doubts:
        log.error("The gate cannot pass %s.", doubt)
    return not doubts


def report(args: Namespace, stdout: TextIO) -> int:
    runs = _runs(args)
    if not any(run.results for run in runs):
        raise SightcheckError("There is no result to report yet.")
    if not args.figure and args.plot:
        raise SightcheckError("--plot chooses what a figure shows. Add --figure FILE.")
    metrics = _listed(args.metric)
    names = _listed(args.table) or ([] if args.figure else metrics)
    form = args.format
    if names and form == "html" and args.out:
        form = _SUFFIXES.get(args.out.suffix.lower(), form)
    page = form == "html" and (args.out or not (names or args.figure))
    comparisons, reasons = compare_where_possible(runs)
    tables = Veil(runs).over(paper_tables(runs, comparisons, names))
    for reason in reasons:
        log.warning("%s", reason)
    if args.figure:
        draw_figure(runs, comparisons, _listed(args.plot), metrics, args.figure)
        log.info("Figure: %s", args.figure)
    if form == "html":
        Terminal(stdout).tables(tables)
    elif args.out:
        write_text(args.out, FORMATS[form](tables))
    else:
        stdout.write(FORMATS[form](tables))
    if page:
        _write_page(args, runs, comparisons, reasons)
    return 0


def show(args: Namespace, stdout: TextIO) -> int:
    for result in open_run(args.folder).results.values():
        Terminal(stdout).result(result, args.show)
    return 0


def _write_page(
    args: Namespace, runs: Sequence[Run], comparisons: Sequence[Comparison], reasons: Sequence[str]
) -> None:
    alone = not args.others and not args.group
    path = args.out or (args.base if alone else Path()) / REPORT
    path = path / REPORT if path.is_dir() else path
    write_page(runs, comparisons, reasons, path)
    log.info("Report: %s", path)


def _runs(args: Namespace) -> list[Run]:
    folders = [args.base, *args.others] if args.base else []
    return open_given(folders, [(name, _listed([text])) for name, text in args.group])


def _listed(given: Sequence[str]) -> list[str]:
    return [name.strip() for text in given for name in text.split(",") if name.strip()]

"""`demo`: one small study, told in under a screen."""

import logging
from argparse import Namespace
from dataclasses import replace
from typing import TextIO

from sightcheck.cli import flags
from sightcheck.core.errors import log
from sightcheck.core.result import Result
from sightcheck.demo import STUDIED, run_demo
from sightcheck.files.folder import REPORT, open_runs
from sightcheck.report.findings import conclusion
from sightcheck.report.paper import paper_tables
from sightcheck.report.terminal import Terminal
from sightcheck.scoring.compare import compare_where_possible
from sightcheck.workflow.conditions import RUNS
from sightcheck.workflow.report import write_page

_COLUMNS = ("f1", "false_yes_rate", "auroc")
_COUNTS = ("items", "unparsed", "failed")


def demo(args: Namespace, stdout: TextIO) -> int:
    out, screen = args.out or RUNS / "demo", Terminal(stdout)
    log.setLevel(logging.ERROR)  # the report has the warnings
    run_demo(out, screen.line)
    runs = open_runs([out])
    comparisons, reasons = compare_where_possible(runs)
    write_page(runs, comparisons, reasons, out / REPORT)

    screen.line("")
    [table] = paper_tables(runs, comparisons, [f"{STUDIED}.{metric}" for metric in _COLUMNS])
    titles = zip(table.columns, _COLUMNS, strict=True)
    columns = [replace(column, title=title) for column, title in titles]
    screen.tables([replace(table, columns=columns, title=STUDIED, notes=[])])
    for comparison in comparisons:
        screen.line(conclusion(comparison), "bold")

    screen.line("")
    others = (result for name, result in runs[0].results.items() if name != STUDIED)
    screen.table(["baseline", "metric", "value", *_COUNTS], map(_row, others))
    screen.line("The questions are few and model-labelled: they show the tool, and rank no model.")
    screen.line(f"Intervals, warnings and every answer: {(out / REPORT).absolute().as_uri()}")
    complete = all(result.complete for run in runs for result in run.results.values())
    return 0 if complete else flags.INCOMPLETE


def _row(result: Result) -> list[str]:
    name = min(result.metrics, key=lambda name: result.metrics[name].value is None)
    value = result.scales[name].show(result.metrics[name].value)
    return [result.benchmark, name, value, *(str(result.counts[count]) for count in _COUNTS)]

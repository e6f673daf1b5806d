"""The commands that read output folders: `compare`, `report` and `show`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TextIO

from sightcheck.cli import flags
from sightcheck.core.errors import log
from sightcheck.files.atomic import write_text
from sightcheck.files.folder import REPORT, open_run, open_runs
from sightcheck.report.formats import FORMATS
from sightcheck.report.paper import paper_tables
from sightcheck.report.terminal import Terminal
from sightcheck.scoring.compare import compare_runs
from sightcheck.workflow.choices import at_least
from sightcheck.workflow.report import write_report

REGRESSION = 1


def compare(args: Namespace, stdout: TextIO) -> int:
    at_least(0, seed=args.seed)
    base, *others = open_runs([args.base, *args.others])
    comparisons = compare_runs(base, others, args.intersect, args.seed)
    for comparison in comparisons:
        if args.json:
            print(json.dumps(comparison.to_json()), file=stdout)
        else:
            Terminal(stdout).comparison(comparison)
        for warning in comparison.warnings:
            log.warning("%s, %s: %s", comparison.benchmark, comparison.other, warning)
    if args.fail_on_regression and (worse := [c for c in comparisons if c.regressed]):
        log.error("Regression: %s.", ", ".join(f"{c.other} on {c.benchmark}" for c in worse))
        return REGRESSION
    # With --intersect the user has said which items count.
    return flags.exit_status(args.intersect or all(c.complete for c in comparisons), args)


def report(args: Namespace, stdout: TextIO) -> int:
    runs = open_runs(args.folders)
    if args.format == "html":
        path = args.out or (args.folders[0] if len(runs) == 1 else Path()) / REPORT
        path = path / REPORT if path.is_dir() else path
        write_report(args.folders, path)
        Terminal(stdout).summary(runs)
        log.info("Report: %s", path)
    elif args.out:
        write_text(args.out, FORMATS[args.format](paper_tables(runs)))
    else:
        stdout.write(FORMATS[args.format](paper_tables(runs)))
    return 0


def show(args: Namespace, stdout: TextIO) -> int:
    for result in open_run(args.folder).results.values():
        Terminal(stdout).result(result, args.show)
    return 0

"""The commands that produce results: `run` and `score`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from sightcheck.cli import flags
from sightcheck.core.errors import log
from sightcheck.core.result import Result
from sightcheck.files.folder import REPORT, open_runs
from sightcheck.scoring.compare import compare_where_possible
from sightcheck.workflow.choices import refuse_idle_concurrency
from sightcheck.workflow.report import write_page
from sightcheck.workflow.score import score_answers


def score(args: Namespace, stdout: TextIO) -> int:
    scoring = flags.scoring(args)
    refuse_idle_concurrency(scoring.judge, args.concurrency)
    if args.dry_run:
        from sightcheck.cli.dry_run import show
        from sightcheck.workflow.dry_run import forecast_scoring

        found, missing = forecast_scoring(args.benchmark, args.answers, scoring, args.out)
        return show([found], missing, args, stdout)
    benchmark = scoring.one_benchmark(args.benchmark, report=args.out is not None)
    with_published = not args.json or args.out is not None
    judge = scoring.open_judge([benchmark])
    result = score_answers(benchmark, args.answers, judge, args.out, with_published)
    if args.json:
        _print_json(result, stdout, **({"out": str(args.out)} if args.out else {}))
    else:
        _print_table(result, stdout, args.show)
    _warn(result)
    if args.out:
        log.info("Report: %s", args.out / REPORT)
    return flags.exit_status(result.complete, args)


def run(args: Namespace, stdout: TextIO) -> int:
    from sightcheck.cli.study import study as read_study
    from sightcheck.workflow.run import run_study

    study, args, is_study = read_study(args)
    brief = is_study or len(study.conditions) > 1
    if args.dry_run:
        from sightcheck.cli.dry_run import show
        from sightcheck.workflow.dry_run import forecast

        return show(*forecast(study, by_folder=is_study), args, stdout)
    complete, folders = True, []
    for condition, results in run_study(study):
        out = condition.folder
        folders.append(out)
        for result in results.values():
            if args.json:
                named = {"name": condition.name} if args.study else {}
                _print_json(result, stdout, condition=condition.to_json() | named, out=str(out))
            elif args.show or not brief:
                _print_table(result, stdout, args.show)
            _warn(result, f"{out.name}, " * brief)
            complete &= result.complete
        if not brief:
            log.info("Report: %s", out / REPORT)
    if brief:
        _side_by_side(
            [folders[0].parent] if study.folder else folders, None if args.json else stdout
        )
    return flags.exit_status(complete, args)


def _print_json(result: Result, stdout: TextIO, **more: object) -> None:
    print(json.dumps(result.to_json() | more), file=stdout)


def _print_table(result: Result, stdout: TextIO, show: str | None = None) -> None:
    from sightcheck.report.terminal import Terminal

    Terminal(stdout).result(result, show)


def _warn(result: Result, whose: str = "") -> None:
    for warning in result.warnings:
        log.warning("%s%s: %s", whose, result.benchmark, warning)


def _side_by_side(folders: Sequence[Path], stdout: TextIO | None) -> None:
    """`folders` is one study, or several runs."""
    from sightcheck.report.terminal import Terminal

    report = (folders[0].parent if len(folders) > 1 else folders[0]) / REPORT
    runs = open_runs(list(folders))
    comparisons, reasons = compare_where_possible(runs)
    write_page(runs, comparisons, reasons, report)
    for comparison in comparisons:
        for warning in comparison.warnings:
            log.warning("%s, %s: %s", comparison.benchmark, comparison.other, warning)
    for reason in reasons:
        log.warning("%s", reason)
    if stdout:
        Terminal(stdout).summary(runs, comparisons)
        Terminal(stdout).comparisons(comparisons)
    log.info("Report of all: %s", report)

"""The commands that produce results: `run`, `score` and `demo`."""

import json
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from sightcheck.cli import flags
from sightcheck.core.errors import log
from sightcheck.core.result import Result
from sightcheck.files.folder import REPORT, open_runs
from sightcheck.scoring.compare import compare_where_possible
from sightcheck.workflow.choices import model_spec
from sightcheck.workflow.report import write_report
from sightcheck.workflow.score import score_answers


def score(args: Namespace, stdout: TextIO) -> int:
    scoring = flags.scoring(args)
    benchmark = scoring.one_benchmark(args.benchmark, report=args.out is not None)
    with_published = not args.json or args.out is not None
    judge = scoring.open_judge([benchmark])
    result = score_answers(benchmark, args.answers, judge, args.out, with_published)
    _print([result], args.out, stdout, args.json, args.show)
    return flags.exit_status(result.complete, args)


def run(args: Namespace, stdout: TextIO) -> int:
    from sightcheck.engine.clips import VideoOptions
    from sightcheck.workflow.run import Answering, run_models

    arguments = flags.values(args.model_arg)
    specs = [model_spec(text, arguments, args.base_url, args.concurrency) for text in args.model]
    video = VideoOptions(
        args.frames, args.fps, not args.no_sound, args.transcriber, args.decode_timeout
    )
    answering = Answering(args.limit, args.max_new_tokens, video, args.workers, args.ray_address)
    job = (args.benchmarks, specs, flags.scoring(args), answering, args.out)
    if args.dry_run:
        from sightcheck.cli.dry_run import dry_run

        return dry_run(*job, args.json, stdout)
    folders, complete = [], True
    for folder, results in run_models(*job):
        _print(results.values(), folder, stdout, args.json, args.show)
        folders.append(folder)
        complete &= all(result.complete for result in results.values())
    if len(folders) > 1:
        _side_by_side(folders, None if args.json else stdout)
    return flags.exit_status(complete, args)


def demo(args: Namespace, stdout: TextIO) -> int:
    from sightcheck.demo import run_demo

    folder, results = run_demo(args.out)
    _print(results.values(), folder, stdout)
    return 0 if all(result.complete for result in results.values()) else flags.INCOMPLETE


def _print(
    results: Iterable[Result],
    folder: Path | None,
    stdout: TextIO,
    as_json: bool = False,
    show: str | None = None,
) -> None:
    for result in results:
        if as_json:
            print(
                json.dumps(result.to_json() | ({"out": str(folder)} if folder else {})), file=stdout
            )
        else:
            from sightcheck.report.terminal import Terminal

            Terminal(stdout).result(result, show)
        for warning in result.warnings:
            log.warning("%s: %s", result.benchmark, warning)
    if folder:
        log.info("Report: %s", folder / REPORT)


def _side_by_side(folders: Sequence[Path], stdout: TextIO | None) -> None:
    from sightcheck.report.terminal import Terminal

    write_report(folders, folders[0].parent / REPORT)
    if stdout:
        runs = open_runs(list(folders))
        comparisons, reasons = compare_where_possible(runs)
        for comparison in comparisons:
            Terminal(stdout).comparison(comparison)
        for reason in reasons:
            log.warning("%s", reason)
        Terminal(stdout).summary(runs)
    log.info("Report of all %d: %s", len(folders), folders[0].parent / REPORT)

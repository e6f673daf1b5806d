"""The `data` commands."""

from argparse import Namespace
from typing import TextIO

from sightcheck.cli import flags
from sightcheck.files.sources import data_folder
from sightcheck.report.plain import printable
from sightcheck.workflow import data
from sightcheck.workflow.choices import Scoring


def fetch(args: Namespace, stdout: TextIO) -> int:
    data.fetch(args.benchmarks, _scoring(args))
    return status(args, stdout)


def status(args: Namespace, stdout: TextIO) -> int:
    print(f"Data folder: {data_folder()}", file=stdout)
    for benchmark, state, what in data.status(args.benchmarks, _scoring(args)):
        print(printable(f"{benchmark:<14} {state:<8} {what}"), file=stdout)
    return 0


def own_command(args: Namespace, stdout: TextIO) -> int:
    print(args.own_command(args), file=stdout)
    return 0


def _scoring(args: Namespace) -> Scoring:
    return Scoring(options=flags.values(args.option), seed=args.seed)

"""The `data` commands."""

from argparse import Namespace
from typing import TextIO

from sightcheck.cli import flags
from sightcheck.files.sources import data_folder
from sightcheck.report.plain import printable
from sightcheck.workflow import data
from sightcheck.workflow.choices import Scoring, at_least


def fetch(args: Namespace, stdout: TextIO) -> int:
    data.fetch(args.benchmarks, _scoring(args))
    return status(args, stdout)


def status(args: Namespace, stdout: TextIO) -> int:
    print(f"Data folder: {data_folder()}", file=stdout)
    for benchmark, state, what in data.status(args.benchmarks, _scoring(args)):
        print(printable(f"{benchmark:<9} {state:<8} {what}"), file=stdout)
    return 0


def build_pope(args: Namespace, stdout: TextIO) -> int:
    from sightcheck.benchmarks.pope.builder import build_questions

    at_least(1, limit=args.limit, per_image=args.per_image)
    count = build_questions(args.annotations, args.out, args.limit, args.per_image, args.seed)
    print(f"Wrote {count:,} questions in three splits to {args.out}", file=stdout)
    return 0


def import_meld(args: Namespace, stdout: TextIO) -> int:
    from sightcheck.benchmarks.emotrans.meld import import_meld as write_questions

    count = write_questions(args.table, args.clips, args.out)
    print(f"Wrote {count:,} questions to {args.out}", file=stdout)
    return 0


def _scoring(args: Namespace) -> Scoring:
    return Scoring(options=flags.values(args.option), seed=args.seed)

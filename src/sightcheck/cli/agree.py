"""The command `agree`."""

import json
from argparse import Namespace
from typing import TextIO

from sightcheck.core.errors import SightcheckError, log
from sightcheck.core.fields import Fields
from sightcheck.core.result import Estimate, Scale
from sightcheck.report.paper import interval
from sightcheck.report.screen import Screen
from sightcheck.workflow.agree import agreements, sheet
from sightcheck.workflow.choices import at_least

_SCALE = Scale(None, None, "neither")


def agree(args: Namespace, stdout: TextIO) -> int:
    at_least(0, seed=args.seed)
    at_least(1, limit=args.limit)
    if (args.other is None) == (args.sheet is None):
        raise SightcheckError("Give either OTHER, to compare with, or --sheet FILE.csv, to write.")
    if args.sheet:
        size = sheet(args.folder, args.sheet, args.benchmark, args.limit, args.seed)
        log.info(
            "Wrote %d answers to %s. Once it is filled in, give it as OTHER.", size, args.sheet
        )
        return 0
    found = agreements(args.folder, args.other, args.benchmark, Fields(dict(args.field)), args.seed)
    if args.json:
        stdout.writelines(json.dumps(agreement.to_json()) + "\n" for agreement in found)
        return 0
    screen = Screen(stdout)
    screen.table(
        ["metric", "answers", "weighted kappa", "Spearman", "mean offset"],
        (
            [
                f"{a.benchmark} {a.criterion}",
                f"{a.items:,}",
                *map(_cell, (a.kappa, a.spearman, a.offset)),
            ]
            for a in found
        ),
    )
    screen.line(
        f"Brackets are 95% intervals. The offset is {args.folder} minus {args.other}.", "dim"
    )
    return 0


def _cell(found: Estimate) -> str:
    return f"{_SCALE.show(found.value)} {interval(_SCALE, found)}".strip()

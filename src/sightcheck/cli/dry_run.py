"""Prints the forecast of `run --dry-run`."""

import json
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import TextIO

from sightcheck.core.errors import SightcheckError
from sightcheck.core.model import ModelSpec
from sightcheck.report.plain import printable
from sightcheck.workflow.choices import Scoring
from sightcheck.workflow.dry_run import forecast
from sightcheck.workflow.run import Answering


def dry_run(
    names: Sequence[str],
    specs: Sequence[ModelSpec],
    scoring: Scoring,
    answering: Answering,
    out: Path | None,
    as_json: bool,
    stdout: TextIO,
) -> int:
    forecasts, missing = forecast(names, specs, scoring, answering, out)
    for found in forecasts:
        calls = [f"{count:,} calls to {spec}" for spec, count in found.model_calls.items()]
        calls += [f"up to {found.judge_calls:,} judge calls a model"] * bool(found.judge_calls)
        text = f"{found.benchmark}: {found.items:,} items, {', '.join(calls)}. The first prompt:\n"
        text += indent(found.prompt, "    ") + "\n"
        print(json.dumps(vars(found)) if as_json else printable(text), file=stdout)
    if missing:
        raise SightcheckError("\n".join(["The run is not ready.", *missing]))
    return 0

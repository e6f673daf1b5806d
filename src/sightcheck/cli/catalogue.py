"""`list`: the benchmarks, their protocols and options, the suites and the back ends."""

from argparse import Namespace
from dataclasses import fields
from typing import TextIO

from sightcheck.core.errors import SightcheckError
from sightcheck.core.plugins import (
    BACK_ENDS,
    benchmark_classes,
    model_class,
    registered,
    suites,
)


def everything(args: Namespace, stdout: TextIO) -> int:
    lines = [
        "Benchmarks (* is what --protocol published picks; set options with --option KEY=VALUE)"
    ]
    for kind in benchmark_classes():
        protocols = ", ".join(p + "*" * (p == kind.published) for p in kind.protocols)
        lines += ["", f"  {kind.name:<14} {_summary(kind)}", f"    protocols: {protocols}"]
        for option in fields(kind.Settings):
            default = "" if option.default is None else f" (default: {option.default})"
            lines.append(f"    {option.name}: {option.metadata.get('help', '')}{default}")
    lines += ["", "Suites (a benchmark that needs a judge joins when one is given)", ""]
    lines += [f"  {name:<18} {', '.join(members)}" for name, members in suites().items()]
    lines += ["", "Back ends", ""]
    for name in sorted(registered(BACK_ENDS)):
        try:
            summary = _summary(model_class(name))
        except SightcheckError as error:
            summary = str(error)
        lines.append(f"  {name + ':':<14} {summary}")
    print("\n".join(lines), file=stdout)
    return 0


def _summary(kind: type) -> str:
    return (kind.__doc__ or "").partition("\n")[0]

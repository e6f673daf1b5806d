"""The grammar of the commands that read output folders."""

from pathlib import Path
from typing import Any

from sightcheck.cli.parser.parts import SHOWABLE, add_output, command, flag


def add_commands(commands: Any) -> None:
    compare = command(commands, "compare", "results.compare", "test whether runs really differ")
    compare.add_argument("base", type=Path, metavar="BASE", help="the --out of `run` or `score`")
    compare.add_argument("others", type=Path, nargs="+", metavar="OTHER")
    flag(compare, "--intersect", "use only the items that both runs answered")
    flag(compare, "--fail-on-regression", "exit 1 if a primary metric is detectably worse")
    compare.add_argument("--seed", type=int, default=0, metavar="N", help="of the bootstrap")
    add_output(compare)

    report = command(
        commands, "report", "results.report", "write an HTML report or a paper's table"
    )
    report.add_argument("folders", type=Path, nargs="+", metavar="DIR")
    report.add_argument("--format", choices=("html", "latex", "markdown", "csv"), default="html")
    report.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="default: report.html; for a table, standard output",
    )

    show = command(commands, "show", "results.show", "print a run's scores, or list its answers")
    show.add_argument("folder", type=Path, metavar="DIR")
    show.add_argument("show", nargs="?", choices=SHOWABLE, help="which answers to list")

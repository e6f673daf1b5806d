"""The grammar of the `data` commands."""

from argparse import ArgumentParser
from pathlib import Path

from sightcheck.cli.parser.parts import add_sources, command


def add_commands(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in (("fetch", "download what is lacking"), ("status", "say what is there")):
        parsed = command(commands, name, f"data.{name}", summary)
        parsed.add_argument("benchmarks", nargs="*", metavar="BENCHMARK", help="default: all")
        add_sources(parsed)

    pope = command(commands, "build-pope", "data.build_pope", "make POPE questions for your images")
    pope.add_argument(
        "annotations", type=Path, metavar="ANNOTATIONS", help="COCO format, or object lists"
    )
    pope.add_argument("--out", type=Path, required=True, metavar="DIR")
    pope.add_argument("--limit", type=int, default=500, metavar="N", help="images (default: 500)")
    pope.add_argument(
        "--per-image",
        type=int,
        default=3,
        metavar="N",
        help="yes questions, and as many no (default: 3)",
    )
    pope.add_argument("--seed", type=int, default=0, metavar="N")

    meld = command(commands, "import-meld", "data.import_meld", "make emotion questions from MELD")
    meld.add_argument("table", type=Path, metavar="CSV")
    meld.add_argument("--clips", type=Path, required=True, metavar="DIR")
    meld.add_argument("--out", type=Path, required=True, metavar="FILE")

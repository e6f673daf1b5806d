"""What several commands' grammars share."""

from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

SHOWABLE = ("wrong", "unparsed", "failed", "missing", "differing")


def command(commands: Any, name: str, function: str, summary: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False
    )
    parser.set_defaults(command=function)
    return parser


def flag(parser: Any, name: str, summary: str) -> None:
    parser.add_argument(name, action="store_true", help=summary)


def pairs(parser: Any, name: str, form: str, summary: str) -> None:
    def pair(text: str) -> tuple[str, str]:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise ArgumentTypeError(f"{text!r} is not {form}")
        return key.strip(), value

    parser.add_argument(name, type=pair, action="append", default=[], metavar=form, help=summary)


def add_sources(parser: Any) -> None:
    pairs(parser, "--option", "KEY=VALUE", "a benchmark's option; `sightcheck list` shows them")
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="for drawing images, sampling and intervals",
    )
    parser.add_argument("--data-dir", metavar="DIR", help="the data folder (or SIGHTCHECK_DATA)")


def add_output(parser: ArgumentParser) -> Any:
    output = parser.add_argument_group("output")
    flag(output, "--json", "print one JSON object a line")
    flag(output, "--allow-partial", "exit 0 even if answers are missing or calls failed")
    return output

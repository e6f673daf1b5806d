"""What several commands' grammars share."""

import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

SHOWABLE = ("wrong", "unparsed", "failed", "missing", "differing", "confident")


class Single(Action):
    """A flag that holds one value. `given` lists those that the user gave, by destination."""

    def __call__(self, _: ArgumentParser, args: Namespace, value: Any, flag: Any = None) -> None:
        given = vars(args).setdefault("given", set())
        if flag and self.dest in given:
            mend = " To sample with several, give `run --seeds 0,1`." * (self.dest == "seed")
            _warn(f"{flag} holds one value and is given twice, so only the last counts.{mend}")
        given.add(self.dest)
        setattr(args, self.dest, value)


class _Pair(Action):
    def __call__(self, _: ArgumentParser, args: Namespace, pair: Any, flag: Any = None) -> None:
        earlier = getattr(args, self.dest)
        if pair[0] in dict(earlier):
            _warn(f"{flag} {pair[0]} is given twice, so only the last value counts.")
        setattr(args, self.dest, [*earlier, pair])


def _warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)  # parsing comes before the log is set up


def command(commands: Any, name: str, function: str, summary: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False
    )
    parser.register("action", None, Single)
    parser.set_defaults(command=function)
    return parser


def flag(parser: Any, name: str, summary: str) -> None:
    parser.add_argument(name, action="store_true", help=summary)


def pairs(parser: Any, name: str, form: str, summary: str, replaces: bool = True) -> None:
    def pair(text: str) -> tuple[str, str]:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise ArgumentTypeError(f"{text!r} is not {form}")
        return key.strip(), value

    action = _Pair if replaces else "append"
    parser.add_argument(name, type=pair, action=action, default=[], metavar=form, help=summary)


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

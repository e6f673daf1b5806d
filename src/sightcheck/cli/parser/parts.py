"""What several commands' grammars share."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from typing import Any, NoReturn

from sightcheck.core.errors import SightcheckError
from sightcheck.core.secrets import redacted

SHOWABLE = ("wrong", "unparsed", "failed", "missing", "differing", "confident")


class Parser(ArgumentParser):
    """Refuses a flag that is given twice, and quotes no secret when it refuses something."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        self.register("action", None, _Single)

    def error(self, message: str) -> NoReturn:
        hint = f" See `{self.prog} --help`." if self.add_help else ""
        raise SightcheckError(f"{self.prog}: {redacted(message).rstrip('.')}.{hint}")


class _Single(Action):
    """A flag that holds one value. `given` lists those that the user gave, by destination."""

    def __call__(self, parser: Any, args: Namespace, value: Any, flag: Any = None) -> None:
        given = vars(args).setdefault("given", set())
        if flag and self.dest in given:
            several = ", or `run --seeds 0,1` to sample with several" if self.dest == "seed" else ""
            parser.error(f"{flag} is given twice. Give it once{several}.")
        if flag or value:  # positionals come here even when there are none
            given.add(self.dest)
        setattr(args, self.dest, value)


class _Pair(Action):
    def __call__(self, parser: Any, args: Namespace, pair: Any, flag: Any = None) -> None:
        earlier = getattr(args, self.dest)
        keys = [key for key, _ in (*earlier, pair)]
        if self.dest == "option":  # a benchmark takes - and _ alike
            keys = [key.replace("-", "_") for key in keys]
        if keys[-1] in keys[:-1]:
            parser.error(f"{flag} {pair[0]} is given twice. Give it once.")
        setattr(args, self.dest, [*earlier, pair])


def command(commands: Any, name: str, function: str, summary: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(command=function)
    return parser


def flag(parser: Any, name: str, summary: str) -> None:
    parser.add_argument(name, action="store_true", help=summary)


def pairs(parser: Any, name: str, form: str, summary: str, replaces: bool = True) -> None:
    def pair(text: str) -> tuple[str, str]:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise ArgumentTypeError(f"write it as {form}")  # the text may hold a key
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

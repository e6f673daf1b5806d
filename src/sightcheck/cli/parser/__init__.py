"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

from argparse import ArgumentParser

from sightcheck.cli.parser import data, evaluate, results
from sightcheck.cli.parser.parts import Parser, command
from sightcheck.core.version import __version__

_EXIT = (
    "Exit status: 0 complete; 1 a regression, with --fail-on-regression; 2 a bad call or bad "
    "input; 3 scored, but answers are missing or calls failed."
)


def build_parser(with_benchmarks: bool = True) -> ArgumentParser:
    """Benchmarks bring `data` commands of their own, and are slow to import."""
    parser = Parser(
        prog="sightcheck",
        description="Measure whether multimodal models say what is really there.",
        epilog=_EXIT,
    )
    parser.add_argument("--version", action="version", version=f"sightcheck {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    evaluate.add_commands(commands)
    results.add_commands(commands)
    data.add_commands(
        command(commands, "data", "", "fetch, check or make benchmark data"), with_benchmarks
    )
    command(
        commands,
        "list",
        "catalogue.everything",
        "list benchmarks, protocols, options and back ends",
    )
    return parser

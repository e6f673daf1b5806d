"""The grammar of the `data` commands."""

from argparse import ArgumentParser

from sightcheck.cli.parser.parts import add_sources, command, pairs


def add_commands(parser: ArgumentParser, with_benchmarks: bool) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in (("fetch", "download what is lacking"), ("status", "say what is there")):
        parsed = command(commands, name, f"data.{name}", summary)
        parsed.add_argument("benchmarks", nargs="*", metavar="BENCHMARK", help="default: all")
        add_sources(parsed)
    if with_benchmarks:
        from sightcheck.core.plugins import benchmark_classes

        for own in dict.fromkeys(own for kind in benchmark_classes() for own in kind.commands):
            parsed = command(commands, own.name, "data.own_command", own.summary)
            parsed.set_defaults(own_command=own.run)
            own.add_arguments(parsed)
            if own.takes_fields:
                pairs(parsed, "--field", "OURS=THEIRS", "a field's name in your file")

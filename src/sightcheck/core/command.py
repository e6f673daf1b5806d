"""A `sightcheck data` command that a benchmark brings."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], str]  # gives the line to print
    takes_fields: bool = False  # it has --field, as pairs in `args.field`

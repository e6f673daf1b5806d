"""What a program can rely on: the command line's flags, and the public names' signatures."""

import argparse
import inspect

import sightcheck
from sightcheck.cli.parser import build_parser


def flags(parser=None, command=""):
    found = {}
    for action in (parser or build_parser())._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                found |= flags(inner, f"{command} {name}".strip())
        for flag in action.option_strings:
            found[f"{command} {flag}".strip()] = {
                "takes_value": action.nargs != 0,
                "default": action.default if action.nargs != 0 else None,
                "choices": [*(action.choices or ())],
            }
    return found


def signatures():
    """Each public callable's parameters as `name`, `name=default`, `*name` or `**name`."""
    found = {}
    for name in sightcheck.__all__:
        public = getattr(sightcheck, name)
        members = vars(public) if inspect.isclass(public) else {"": public}
        for member, value in members.items():
            if member.startswith("_") and member not in ("__init__", "__call__"):
                continue
            function = getattr(value, "fget", None) or getattr(value, "__func__", value)
            if inspect.isfunction(function):
                parameters = inspect.signature(function).parameters.values()
                found[f"{name}.{member}".strip(".")] = [
                    [p.kind.name, str(p.replace(annotation=p.empty))] for p in parameters
                ]
    return found

"""The `sightcheck` command: parse, call, and turn the outcome into an exit status."""

import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from sightcheck.cli.parser import build_parser
from sightcheck.core.errors import SightcheckError, log
from sightcheck.report.plain import printable

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(arguments)
    if getattr(args, "data_dir", None):
        os.environ["SIGHTCHECK_DATA"] = args.data_dir
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    handler = _Messages()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    module, function = args.command.split(".")
    stdout = sys.stdout
    try:
        # Whatever a model's code prints must not end up among the results.
        with redirect_stdout(sys.stderr):
            status: int = getattr(import_module(f"{__name__}.{module}"), function)(args, stdout)
        stdout.flush()
        return status
    except SightcheckError as error:
        log.error("%s", error)
        return BAD_INPUT
    except KeyboardInterrupt:
        log.error("Interrupted. The same command goes on from here.")
        return INTERRUPTED
    except BrokenPipeError:  # such as `| head`; the flush at exit must not complain again
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        return PIPE_CLOSED
    finally:
        log.removeHandler(handler)
        log.propagate = True


class _Messages(logging.Handler):
    """Looks standard error up each time, since a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        print(level + printable(record.getMessage()), file=sys.stderr)

"""Runs the command line, in this process or another."""

import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from sightcheck.cli import main


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def values(self):
        return {name: found["value"] for name, found in self.json["metrics"].items()}


def sightcheck(*arguments, status=0):
    out, err = StringIO(), StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        done = Done(main([str(argument) for argument in arguments]), "", "")
    done.out, done.err = out.getvalue(), err.getvalue()
    assert done.status == status, done.err
    return done


def refusal(*arguments):
    """The message of a call that must exit 2."""
    return sightcheck(*arguments, status=2).err


def start(*arguments, **options):
    """It writes no bytecode, which a test's limit on file sizes would leave cut short."""
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.Popen(
        [sys.executable, "-B", "-m", "sightcheck", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        **{"preexec_fn": _hear_ctrl_c, **options},
    )


def _hear_ctrl_c():
    """A shell starts background jobs deaf to it, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]

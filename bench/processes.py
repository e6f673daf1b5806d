import subprocess
from pathlib import Path


def run_quietly(command: list[str | Path], **arguments: object) -> None:
    ran = subprocess.run(command, capture_output=True, text=True, **arguments)
    if ran.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{ran.stderr[-3000:]}")

"""lmms-eval beside sightcheck on one POPE image, with the same torch and transformers.

lmms-eval gets an environment of its own, since its pins clash with ours.
"""

import json
import os
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.local import IMAGE_MODEL, ours, pope_items, same_answers
from bench.processes import run_quietly
from bench.ratio import Ratio

VERSION = "0.7.3"
IMAGE = "542145"

_HERE = Path(__file__).resolve().parent
_ENVIRONMENT = _HERE.parent / ".venv-lmms-eval"
_PYTHON = _ENVIRONMENT / "bin/python"
# Without the first two edits it cannot run SmolVLM; without the third a CPU would be unfairly slow.
_EDITS = {
    "model_cls = AutoModel\n": "model_cls = AutoModelForImageTextToText\n",
    ', "videos": videos, "audios": audios}': "}",
    '"torch_dtype": "bfloat16"': '"torch_dtype": "float32"',
}


def pope(data: Path, tiling: bool = True) -> list[Ratio]:
    """Both times cover answering alone: no start-up, no loading and no scoring."""
    _install()
    items = [item for item in pope_items(data) if IMAGE in item.medium.path.name]
    rows = [{"id": i.id, "prompt": i.prompt, "file": str(i.medium.path.resolve())} for i in items]
    with TemporaryDirectory() as folder:
        job = {"model": IMAGE_MODEL, "tiling": tiling, "max_new_tokens": items[0].max_new_tokens}
        Path(folder, "job.json").write_text(json.dumps({**job, "rows": rows}))
        offline = {"HF_DATASETS_OFFLINE": "1", "WANDB_MODE": "disabled"}
        environment = {**os.environ, **offline, "HF_DATASETS_CACHE": folder}
        # -I keeps this folder off the path, where this file would hide the package.
        run_quietly([_PYTHON, "-I", _HERE / "lmms_eval_driver.py"], cwd=folder, env=environment)
        theirs = json.loads(Path(folder, "result.json").read_text())
    seconds, answers, _ = ours(IMAGE_MODEL, items, tiling)
    agreement = same_answers(answers, theirs["answers"])
    work = "POPE, one image" + ("" if tiling else ", tiling off")
    note = f"{seconds:.1f} s against {theirs['seconds']:.1f} s; {agreement}"
    return [Ratio(work, f"lmms-eval {VERSION}", theirs["seconds"] / seconds, 15, note)]


def _install() -> None:
    same = [f"{name}=={version(name)}" for name in ("torch", "transformers")]
    wanted = [f"lmms-eval=={VERSION}", "filelock<3.20", *same]
    stamp = _ENVIRONMENT / "installed.json"
    if stamp.is_file() and json.loads(stamp.read_text()) == wanted:
        return
    run_quietly([sys.executable, "-m", "venv", _ENVIRONMENT])
    run_quietly([_PYTHON, "-m", "pip", "install", *wanted])
    (wrapper,) = _ENVIRONMENT.glob("lib/*/site-packages/lmms_eval/models/chat/huggingface.py")
    source = wrapper.read_text()
    for old, new in _EDITS.items():
        source = source.replace(old, new)
    wrapper.write_text(source)
    stamp.write_text(json.dumps(wanted))

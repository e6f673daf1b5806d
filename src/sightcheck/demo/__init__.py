"""A small model on every benchmark, with no key and no data set to download.

The photographs come with scikit-image, and the clips are drawn here. The questions and truth in
data/ are model-written and model-labelled: they show the tool, and rank no model.
"""

from pathlib import Path

from sightcheck.core.errors import log, require
from sightcheck.core.model import ModelSpec
from sightcheck.core.result import Result
from sightcheck.engine.clips import VideoOptions
from sightcheck.workflow.choices import Location, Scoring
from sightcheck.workflow.run import RUNS, Answering, run_models

MODEL = ModelSpec(
    "hf", "HuggingFaceTB/SmolVLM-256M-Instruct", {"processor.do_image_splitting": False}
)

_QUESTIONS = Path(__file__).parent / "data"
_SMALL_BERTSCORE = {"bertscore_model": "FacebookAI/roberta-base", "bertscore_layer": 10}


def demo_data(folder: Path) -> tuple[dict[str, Location], dict[str, Location]]:
    """Each benchmark's data, and its folder of media. The clips are drawn into `folder`."""
    from sightcheck.demo.clips import write_clips

    photographs = Path(require("skimage", "demo").__path__[0]) / "data"
    data: dict[str, Location] = {file.stem: file for file in sorted(_QUESTIONS.glob("*.jsonl"))}
    data["rating"] = data["chair"]
    images: dict[str, Location] = dict.fromkeys(data, photographs)
    return data | {"emotrans": write_clips(folder)}, images


def run_demo(out: Path | None) -> tuple[Path, dict[str, Result]]:
    require("av", "demo")
    require("transformers", "demo")
    out = out or RUNS / "demo"
    log.info(
        "%s answers model-labelled questions on four photographs and a few synthetic clips, and "
        "judges itself. Expect wide intervals.",
        MODEL.name,
    )
    data, images = demo_data(out / "clips")
    scoring = Scoring(data, images, options=_SMALL_BERTSCORE, judge=MODEL)
    answering = Answering(max_new_tokens=96, video=VideoOptions(frames=3))
    [finished] = run_models(["hallucination", "emotion"], [MODEL], scoring, answering, out)
    return finished

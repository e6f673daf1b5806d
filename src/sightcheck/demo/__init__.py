"""A small study with a small model, and no key and no data set to download.

The photographs come with scikit-image, and the clips are drawn here. The questions and truth in
data/ are model-written and model-labelled: they show the tool, and rank no model.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from sightcheck.core.errors import require
from sightcheck.core.model import DecoderSpec, ModelSpec
from sightcheck.engine.clips import VideoOptions
from sightcheck.workflow.choices import Location, Scoring
from sightcheck.workflow.conditions import Answering, Condition, Study
from sightcheck.workflow.run import run_study

MODEL = ModelSpec(
    "hf", "HuggingFaceTB/SmolVLM-256M-Instruct", {"processor.do_image_splitting": False}
)
STUDIED = "pope"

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


def run_demo(out: Path, say: Callable[[str], None]) -> None:
    """Write a study into `out`. Its baseline goes on to answer the other benchmarks."""
    require("av", "demo")
    require("transformers", "demo")
    data, images = demo_data(out / "clips")

    def run(names: Sequence[str], *conditions: Condition, as_study: bool = False) -> None:
        tables, media = ({n: place[n] for n in names if n in place} for place in (data, images))
        options = _SMALL_BERTSCORE if "emotrans" in names else {}
        scoring = Scoring(tables, media, options=options, judge=None if as_study else MODEL)
        placed = [replace(c, scoring=scoring, folder=out / c.name) for c in conditions]
        for _ in run_study(Study(names, placed, out if as_study else None)):
            pass

    closed = Answering(answer_by="likelihood")  # so small a model often answers "Horse."
    baseline = Condition(MODEL, Scoring(), replace(closed, controls=["no-image"]), "baseline")
    method = Condition(replace(MODEL, decoder=DecoderSpec("vcd")), Scoring(), closed, "vcd")
    say(f"1/3 POPE on ten pictures: {MODEL.name}, with VCD, and with no image.")
    run([STUDIED], baseline, method, as_study=True)
    say("2/3 CHAIR, MME, MMBench and its own rating of its captions, on four of them.")
    brief = Answering(max_new_tokens=96)
    run(["chair", "mme", "mmbench", "rating"], replace(baseline, answering=brief))
    say("3/3 EmoTrans's tasks on five drawn clips.")
    video = replace(closed, max_new_tokens=48, video=VideoOptions(frames=3))
    run(["emotrans"], replace(baseline, answering=video))

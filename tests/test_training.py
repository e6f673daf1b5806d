"""Real GRPO steps with TRL, on a tiny model, with our reward and our callback."""

import json

import pytest
import torch
import transformers
import trl
from datasets import Dataset
from PIL import Image

from sightcheck import SightcheckError, rewards
from sightcheck.training import Evaluation
from support import world
from support.command import sightcheck
from support.scored import add
from support.tiny_models import tiny


class Listener(transformers.TrainerCallback):
    """Stands where TensorBoard's or W&B's callback would."""

    def __init__(self):
        self.logs = []

    def on_log(self, args, state, control, logs, **_):
        self.logs.append((state.global_step, logs))


def variety(completions, **_):
    """A random model is seldom right, and without some difference in reward nothing is learnt."""
    return [len(set(completion[0]["content"])) for completion in completions]


def grpo(folder, steps=3, save_strategy="no", save_steps=500):
    transformers.set_seed(0)
    image = Image.new("RGB", (32, 32), "red")
    row = {"prompt": [{"role": "user", "content": "Is it red?"}], "image": image, "label": "yes"}
    settings = trl.GRPOConfig(
        folder,
        max_steps=steps,
        num_generations=2,
        per_device_train_batch_size=2,
        max_completion_length=6,
        learning_rate=0.05,
        logging_steps=1,
        report_to="none",
        save_strategy=save_strategy,
        save_steps=save_steps,
        use_cpu=True,
        bf16=False,
        disable_tqdm=True,
    )
    return trl.GRPOTrainer(
        transformers.AutoModelForImageTextToText.from_pretrained(tiny()),
        reward_funcs=[rewards.yes_no(), variety],
        args=settings,
        train_dataset=Dataset.from_list([row] * 4),
        processing_class=transformers.AutoProcessor.from_pretrained(tiny()),
        callbacks=[Listener()],
    )


@pytest.fixture
def settings(tmp_path):
    data = world.write_pope(tmp_path / "pope")
    return {"data": data, "limit": 3, "answer_by": "likelihood", "confidence": True}


def test_training_is_evaluated_logged_and_left_unchanged(tmp_path, settings):
    trainer, alone = grpo(tmp_path / "run"), tmp_path / "alone"
    trainer.add_callback(Evaluation(trainer, "pope", every=2, **settings))
    trainer.train()
    (unwatched := grpo(alone)).train()
    for ours, theirs in zip(trainer.model.parameters(), unwatched.model.parameters(), strict=True):
        assert torch.equal(ours, theirs)

    logs = trainer.pop_callback(Listener).logs
    assert [step for step, found in logs if "rewards/yes_no/mean" in found] == [1, 2, 3]
    ours = {step: found for step, found in logs if "eval_pope_brier" in found}
    assert [*ours] == [0, 2, 3]
    assert ours[0]["eval_pope_brier"] != ours[3]["eval_pope_brier"]  # no answer was reused
    assert ours[3]["eval_pope_brier_low"] < ours[3]["eval_pope_brier_high"]

    study = tmp_path / "run/sightcheck"
    assert "step" in (study / "report.html").read_text()
    compared = [
        json.loads(line) for line in sightcheck("compare", study, "--json").out.splitlines()
    ]
    assert [(c["base"], c["other"]) for c in compared] == [("step-0", f"step-{n}") for n in (2, 3)]
    sightcheck("report", study, "--figure", tmp_path / "curve.svg")
    assert "step" in (tmp_path / "curve.svg").read_text()


def curve(study):
    """The mark of each step that a study lists."""
    listed = json.loads((study / "study.json").read_text())["conditions"]
    return {
        entry["condition"]["step"]: (study / entry["folder"] / "evaluation.txt").read_text()
        for entry in listed
    }


def test_each_training_keeps_its_own_curve_and_goes_on_with_it(tmp_path, settings):
    def train(benchmarks, steps, resume=None):
        trainer = grpo(tmp_path / "run", steps, save_strategy="steps", save_steps=2)
        trainer.add_callback(Evaluation(trainer, benchmarks, every=1, **settings))
        trainer.train(resume_from_checkpoint=resume and str(resume))
        return curve(study)

    settings |= {"data": settings["data"] / "coco_pope_random.json", "limit": 1}
    study = tmp_path / "run/sightcheck"
    first = train(["pope", "yesno"], 3)
    saved = (tmp_path / "run/checkpoint-2").rename(tmp_path / "saved")

    second = train("pope", 1)
    assert [*second] == [0, 1]
    assert not {*second.values()} & {*first.values()}
    assert not [*study.glob("step-*/yesno")]
    assert curve(study / "earlier-1") == first
    assert "yesno" in sightcheck("compare", study / "earlier-1", "--json").out

    resumed = train(["pope", "yesno"], 3, resume=saved)
    assert [resumed[step] == first[step] for step in resumed] == [True, True, True, False]
    assert (curve(study / "earlier-1"), curve(study / "earlier-2")) == (first, second)

    longer = train(["pope", "yesno"], 4, resume=tmp_path / "run/checkpoint-3")
    assert longer == resumed | {4: longer[4]}
    assert not (study / "earlier-3").exists()


def test_only_one_process_evaluates_and_no_other_study_is_taken_over(tmp_path, settings):
    trainer, out = grpo(tmp_path), tmp_path / "study"
    callback = Evaluation(trainer, "pope", every=1, out=out, **settings)

    def begin(first_process):
        state = transformers.TrainerState(is_world_process_zero=first_process)
        callback.on_train_begin(trainer.args, state, transformers.TrainerControl())

    begin(first_process=False)
    assert not out.exists()
    add(out, "baseline", range(2))
    with pytest.raises(SightcheckError, match="no training's"):
        begin(first_process=True)
    trainer.is_fsdp_enabled = True
    with pytest.raises(SightcheckError, match="FSDP"):
        Evaluation(trainer, "pope", every=1)

"""Sampling settings that the user did not give are neutral, and idle ones are refused."""

import json
import shutil

import pytest
import torch
import transformers

from sightcheck.core.errors import SightcheckError
from sightcheck.core.model import DecoderSpec, Live, ModelSpec
from sightcheck.models.hf import HuggingFace
from support import world
from support.command import sightcheck
from support.local_models import ASKED, groups, hf, texts
from support.tiny_models import tiny, with_generation

NARROW = {
    "do_sample": True,
    "temperature": 0.01,
    "top_k": 1,
    "top_p": 0.001,
    "min_p": 0.9,
    "typical_p": 0.1,
    "repetition_penalty": 3.0,
    "no_repeat_ngram_size": 1,
    "num_beams": 2,
}


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """The usual tiny Qwen2-VL, but with a generation_config.json that leaves nothing to chance."""
    folder = shutil.copytree(tiny("qwen2_vl"), tmp_path_factory.mktemp("narrow") / "model")
    return with_generation(folder, **NARROW)


@pytest.mark.parametrize("share", [True, False])
def test_a_token_is_drawn_from_the_whole_distribution(share):
    asked = groups((None, ["What?"] * 30), limit=1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny("llama"))
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny("llama"))
    logits = model(**tokenizer("USER: What? ASSISTANT:", return_tensors="pt")).logits[:, -1]
    drawn = [
        torch.multinomial((logits / 2).softmax(-1), 1, generator=torch.manual_seed(request.seed))
        for request in sorted(asked[0].requests, key=lambda request: request.key)
    ]
    assert any(token not in logits.topk(50).indices for token in drawn)
    expected = [tokenizer.decode(token[0], skip_special_tokens=True).strip() for token in drawn]
    assert texts(hf(tiny("llama"), temperature=2, share=share), asked) == expected


@pytest.mark.parametrize(
    ("arguments", "decoder"),
    [
        ({}, None),
        ({"do_sample": True}, None),
        ({"temperature": 1, "share": False}, None),
        ({"top_p": 0.9}, DecoderSpec("vcd")),
        ({"num_beams": 2}, None),
    ],
    ids=str,
)
def test_a_checkpoint_s_own_settings_change_nothing(narrow, arguments, decoder):
    plain, narrowed = (hf(name, arguments, decoder=decoder) for name in (tiny("qwen2_vl"), narrow))
    assert (texts(narrowed), narrowed.sampling) == (texts(plain), plain.sampling)


def test_nor_do_those_of_a_model_in_memory(narrow):
    model = transformers.AutoModelForImageTextToText.from_pretrained(narrow)
    live = Live(model, transformers.AutoProcessor.from_pretrained(narrow), "1")
    asked = HuggingFace(ModelSpec("hf", "live", {"temperature": 1}, live=live))
    assert texts(asked) == texts(hf(tiny("qwen2_vl"), temperature=1))
    assert asked.identity["generate"]["top_k"] == 0
    assert model.generation_config.top_k == 1


def test_what_the_user_gives_holds(narrow):
    greedy = texts(hf(narrow), ASKED)
    assert texts(hf(narrow, temperature=1, top_k=1)) == greedy != texts(hf(narrow, temperature=1))
    assert texts(hf(narrow, repetition_penalty=3)) != greedy


def test_only_answers_that_a_checkpoint_s_settings_bent_lose_their_keys(narrow, tmp_path):
    greedy = {"num_beams": 1, "do_sample": False}
    assert hf(tiny("qwen2_vl")).identity["generate"] == greedy
    penalties = {"repetition_penalty": 1, "no_repeat_ngram_size": 0}
    assert hf(narrow).identity["generate"] == greedy | penalties
    sampled = {"num_beams": 1, "do_sample": True, "temperature": 1}
    assert hf(tiny("qwen2_vl"), temperature=1).identity["generate"] == sampled | {"top_k": 0}
    folder = shutil.copytree(tiny("llama"), tmp_path / "older")
    (folder / "generation_config.json").unlink()
    config = json.loads((folder / "config.json").read_text()) | {"repetition_penalty": 3.0}
    (folder / "config.json").write_text(json.dumps(config))
    assert hf(folder).identity["generate"] == greedy | {"repetition_penalty": 1}


@pytest.mark.parametrize(
    "arguments",
    [
        {"temperature": 0, "top_p": 0.9},
        {"do_sample": False, "top_k": 5},
        {"length_penalty": 2},
        {"num_beams": 2, "diversity_penalty": 1},
        {"penalty_alpha": 0.6},
        {"use_cache": False},
        {"share": False, "batch_size": 2},
        {"device": "cuda:1", "device_map": "auto"},
        {"pad_to_square": True},
    ],
    ids=str,
)
def test_a_setting_without_effect_is_refused(arguments):
    with pytest.raises(SightcheckError, match="has no effect"):
        hf(tiny("llama"), arguments)


def test_the_settings_in_force_are_in_the_run_s_records(narrow, tmp_path):
    sightcheck(
        *("run", "pope", "--model", f"hf:{narrow}", "--model-arg", "top_p=0.9"),
        *("--data", world.write_pope(tmp_path, 1), "--answer-by", "constrained"),
        *("--out", tmp_path / "out"),
    )
    recorded = json.loads((tmp_path / "out/run.json").read_text())["settings"]["pope"]["sampling"]
    wanted = {"temperature": 1, "top_k": 0, "top_p": 0.9, "repetition_penalty": 1}
    assert recorded.items() >= wanted.items()

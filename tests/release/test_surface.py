"""Programs written for a release keep working. surface.json is what the release offered."""

import json
from pathlib import Path

import pytest

import sightcheck
from sightcheck.workflow.choices import model_spec, open_model
from support import surface

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())


def test_every_flag_is_there_with_its_default():
    present = surface.flags()
    for flag, released in RELEASED["flags"].items():
        assert set(released["choices"]) <= set(present[flag]["choices"]), flag
        assert released | {"choices": present[flag]["choices"]} == present[flag], flag


def test_every_call_still_binds():
    assert set(RELEASED["names"]) <= set(sightcheck.__all__)
    present = surface.signatures()
    for name, released in RELEASED["signatures"].items():
        positional = [p for p in released if p[0] == "POSITIONAL_OR_KEYWORD"]
        assert present[name][: len(positional)] == positional, name
        assert all(parameter in present[name] for parameter in released), name
        added = [text for kind, text in present[name] if [kind, text] not in released]
        assert all("=" in text or "*" in text for text in added), name


@pytest.mark.parametrize("model", RELEASED["identities"])
def test_models_keep_the_identity_that_their_answers_are_keyed_by(model, monkeypatch):
    for service in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{service}_API_KEY", "unused")
        monkeypatch.delenv(f"{service}_BASE_URL", raising=False)
    args = {"dtype": "float32"} if model.startswith("hf:") else {}
    opened = open_model(model_spec(model, args, None, None))
    identity = {key: value for key, value in opened.identity.items() if key != "revision"}
    assert json.loads(json.dumps([identity, opened.repeatable])) == RELEASED["identities"][model]

"""A hosted model that a message or the manual suggests is one that its maker still serves."""

import inspect
import re
from pathlib import Path
from typing import get_args

import pytest

from sightcheck.core.judging import SUGGESTED_JUDGE

ROOT = Path(__file__).parents[2]
TEXTS = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "src").rglob("*.py")]


def suggested(back_end: str, family: str) -> set[str]:
    spec = re.compile(rf"\b{back_end}:((?:{family})[\w.-]*\w)")
    return {name for path in TEXTS for name in spec.findall(path.read_text())}


def test_no_suggested_openai_model_has_a_shutdown_date():
    listing = pytest.importorskip("openai.types.shared.chat_model")
    notices = inspect.getsource(listing).partition("Deprecated values:")[2]
    retiring = set(re.findall(r'"([\w.-]+)"', notices))
    assert "gpt-5" in retiring
    names = suggested("openai", r"gpt-|chatgpt-|o\d")
    assert SUGGESTED_JUDGE.removeprefix("openai:") in names
    assert names <= set(get_args(listing.ChatModel)) - retiring


def test_no_suggested_anthropic_model_has_a_shutdown_date():
    listing = pytest.importorskip("anthropic.types.model")
    from anthropic.resources.messages.messages import DEPRECATED_MODELS

    known = set(get_args(get_args(listing.Model)[0]))
    names = suggested("anthropic", "claude-")
    assert names
    assert names <= known - set(DEPRECATED_MODELS)

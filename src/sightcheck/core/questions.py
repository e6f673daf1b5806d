"""When two wordings are one question: tools add instructions, spaces and chat templates."""

import re
from functools import lru_cache

_ARTICLE = re.compile(r"\ban\b")
MEDIA_TAG = re.compile(r"<(?:video|image|audio)>")
_INSTRUCTION = re.compile(
    r"(?:please )?answer (?:this question with one word|the question using a single word or phrase"
    r"|(?:with )?yes or no)\.?",
    re.IGNORECASE,
)


@lru_cache(maxsize=1 << 16)
def without_instruction(question: str) -> str:
    return _INSTRUCTION.sub("", question).strip()


@lru_cache(maxsize=1 << 16)
def gist(question: str) -> str:
    """The question less its instruction, letter case, spaces, and the typos of older files."""
    spaced = without_instruction(" ".join(question.casefold().split()))
    return _ARTICLE.sub("a", spaced).replace("imange", "image").replace(" ", "")


def bare(prompt: str) -> str:
    """The question in a prompt that another tool logged."""
    return without_instruction(MEDIA_TAG.sub("", prompt))


def asks(prompt: str, question: str) -> bool:
    return gist(question) in gist(prompt)

"""How the published scripts read a yes or a no, faults included."""

import re
from typing import Literal

_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
_THOUSANDS = re.compile(r"\d,\d")
_PERIOD = re.compile(r"\.(?!\d)")
# VLMEvalKit passes the flag re.UNICODE, whose value is 32, where the count of replacements goes.
_MOST_PERIODS = 32


def pope_official(response: str) -> Literal["yes", "no"]:
    """POPE's own script: yes, unless the first sentence has the word No, no or not."""
    words = response.partition(".")[0].replace(",", "").split(" ")
    return "yes" if {"No", "no", "not"}.isdisjoint(words) else "no"


def pope_exact(response: str) -> Literal["yes", "no"]:
    """No, unless the answer is the bare word yes."""
    return "yes" if response.lower() == "yes" else "no"


def pope_vcd(response: str, label: str) -> Literal["yes", "no"]:
    """VCD's script: the label if the answer contains it anywhere, else the opposite."""
    label = label.strip().lower()
    return "yes" if (label in response.lower()) == (label == "yes") else "no"


def repope(response: str) -> Literal["yes", "no"] | None:
    """RePOPE's functions: yes, then no, anywhere in the answer, even inside a word."""
    return "yes" if "yes" in response.lower() else "no" if "no" in response.lower() else None


def vlmevalkit(response: str) -> Literal["yes", "no"] | None:
    """VLMEvalKit's rule: whichever of the words yes and no appears without the other."""
    text = response.lower()
    delete_all = _THOUSANDS.search(text) is not None
    # A mark that touches a space anywhere is deleted everywhere; any other becomes a space.
    replacements = {
        ord(mark): "" if delete_all or f"{mark} " in text or f" {mark}" in text else " "
        for mark in _PUNCTUATION
        if mark in text
    }
    words = _PERIOD.sub("", text.translate(replacements), count=_MOST_PERIODS).split()
    if ("yes" in words) == ("no" in words):
        return None
    return "yes" if "yes" in words else "no"


def mme_official(response: str) -> Literal["yes", "no"] | None:
    """MME's own script: yes, then no, anywhere in the first four characters."""
    start = response.lower()[:4]
    if "yes" in start:
        return "yes"
    return "no" if "no" in start else None


def amber_official(response: str) -> str | None:
    """AMBER's own script: only the exact words."""
    return {"Yes": "yes", "No": "no"}.get(response)


def amber_avisc(response: str) -> Literal["yes", "no"]:
    """AvisC's conversion: yes, unless a word anywhere denies."""
    words = response.replace(".", "").replace(",", "").split(" ")
    denies = any(word in ("No", "no", "NO", "not") or word.endswith("n't") for word in words)
    return "no" if denies else "yes"


def amber_halva(response: str) -> Literal["yes", "no"]:
    """HALVA's conversion: no, unless the letters of yes stand anywhere."""
    return "yes" if "yes" in response.lower() else "no"

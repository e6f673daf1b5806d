"""The runs of tokens that say a label, for the back ends that see a model's tokens."""

from collections.abc import Sequence
from typing import Any

Spelling = tuple[int, ...]

_CASES = (str.lower, str.capitalize)


def spellings(labels: Sequence[str], tokenizer: Any) -> dict[Spelling, str]:
    found: dict[Spelling, str] = {}
    # A lone "a" is an article, so a single letter keeps its case.
    cased = [(case(word), word) for word in labels for case in _CASES if word[1:]]
    for text, label in [*zip(labels, labels, strict=True), *cased]:
        for spelling in _spell(text, tokenizer):
            found.setdefault(spelling, label)
    if missing := set(labels) - set(found.values()):
        raise ValueError(f"the model's tokens cannot set the label {min(missing)!r} apart")
    return found


def _spell(text: str, tokenizer: Any) -> list[Spelling]:
    """Its tokens after a line break and after a space, either of which may end a template."""
    # Encoded in context, since some tokenizers put a space before whatever starts a text.
    context = tokenizer.encode("\n", add_special_tokens=False)
    ways = []
    for written in (text, f" {text}"):
        tokens = tokenizer.encode(f"\n{written}", add_special_tokens=False)
        if tokens[: len(context)] == context:
            ways.append(tuple(tokens[len(context) :]))
        else:
            ways.append(tuple(tokenizer.encode(written, add_special_tokens=False)))
    # A space that is a token of its own is usual before a digit, but not before a word.
    if text[:1].isalpha() and not tokenizer.decode(ways[1][:1]).strip():
        del ways[1]
    return [each for each in ways if each and tokenizer.unk_token_id not in each]

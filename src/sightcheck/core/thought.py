"""A model's private reasoning, which is never its answer."""

import re

_THINK_TAG = re.compile(r"[<◁](/?)(?:think|thinking|thought|reasoning)[>▷]", re.IGNORECASE)


def without_thought(text: str) -> str:
    """`text` less its reasoning. Reasoning that never ends leaves nothing."""
    first, *rest = _THINK_TAG.split(text)
    kept, thinking = [first], False
    for closes, following in zip(rest[::2], rest[1::2], strict=True):
        if closes and not thinking:  # The chat template opened the block, in the prompt.
            if not following.strip() and len(kept) > 1:
                continue
            kept.clear()
        thinking = not closes
        if closes:
            kept.append(following)
    return " ".join(kept)

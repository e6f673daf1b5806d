"""The training step that a checkpoint's name gives."""

import re

_STEP = re.compile(
    r"(?<![a-z])(checkpoint|ckpt|steps?|iter(?:ation)?s?|epochs?)[-_=]?(\d{1,15})(?![a-z\d]|\.\d)",
    re.IGNORECASE,
)


def step_of(path: str) -> int | None:
    """From its last part, or from a folder that is only a step, as in global_step_20/actor."""
    *folders, last = re.split(r"[\\/]", path.rstrip("\\/"))
    only_steps = [name for name in folders if _STEP.fullmatch(name.removeprefix("global_"))]
    for name in (last, *reversed(only_steps)):
        if found := _STEP.findall(name):
            finer = [number for word, number in found if not word.lower().startswith("epoch")]
            return int(finer[-1] if finer else found[-1][1])
    return None


def any_step(path: str) -> str:
    """What the checkpoints of one training have in common, as in runs/checkpoint-*."""
    parts = re.split(r"([\\/])", path)
    for place in reversed(range(len(parts))):
        if _STEP.search(parts[place]):
            parts[place] = _STEP.sub(
                lambda found: found[0].removesuffix(found[2]) + "*", parts[place]
            )
            break
    return "".join(parts)

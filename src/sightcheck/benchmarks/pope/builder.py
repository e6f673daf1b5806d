"""Makes POPE questions for any annotated images, as the paper made them for COCO."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sightcheck.core.errors import SightcheckError
from sightcheck.core.fields import Fields
from sightcheck.files.annotations import read_annotations
from sightcheck.files.atomic import write_jsonl


def build_questions(source: Path, out: Path, images: int, per_image: int, seed: int) -> int:
    """Write one file per split, with `per_image` yes and as many no questions on each image."""
    annotations = read_annotations(source, Fields())
    objects = {key: sorted({o.lower() for o in held}) for key, held in annotations.objects.items()}
    frequency = Counter(name for held in objects.values() for name in held)
    together = Counter((a, b) for held in objects.values() for a in held for b in held)
    usable = sorted(
        k for k, held in objects.items() if per_image <= len(held) <= len(frequency) - per_image
    )
    if not usable:
        raise SightcheckError(
            f"No image in {source} has {per_image} classes of object and lacks {per_image} more. "
            "Lower --per-image."
        )
    chance = random.Random(seed)
    splits: dict[str, list[dict[str, Any]]] = {}
    for key in chance.sample(usable, min(images, len(usable))):
        present = chance.sample(objects[key], per_image)
        absent = sorted(frequency.keys() - set(objects[key]), key=lambda n: (-frequency[n], n))
        negatives = {
            "random": chance.sample(absent, per_image),
            "popular": absent[:per_image],
            "adversarial": _companions(present, absent, together),
        }
        for split, names in negatives.items():
            rows = splits.setdefault(split, [])
            for pair in zip(present, names, strict=True):
                for name, label in zip(pair, ("yes", "no"), strict=True):
                    image = annotations.names.get(key, key)
                    question = {"image": image, "text": _question(name), "label": label}
                    rows.append({"question_id": len(rows) + 1, **question})
    for split, rows in splits.items():
        write_jsonl(out / f"pope_{split}.jsonl", rows)
    return sum(map(len, splits.values()))


def _companions(
    present: Sequence[str], absent: Sequence[str], together: Mapping[tuple[str, str], int]
) -> list[str]:
    """For each object asked about, the absent one that most often appears with it."""
    left = list(absent)
    chosen = []
    for name in present:
        chosen.append(max(left, key=lambda other: together[name, other]))
        left.remove(chosen[-1])
    return chosen


def _question(name: str) -> str:
    return f"Is there {'an' if name[0] in 'aeiou' else 'a'} {name} in the image?"

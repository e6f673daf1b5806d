"""Scored runs with known errors, alone or as a study."""

from sightcheck import score
from sightcheck.files.study import STUDY, StudyEntry, read_study, write_study


def pope(wrong, count=200, **settings):
    """Half the labels are yes. Even images are in one split, and odd ones in another."""
    rows = [
        {
            "id": n,
            "image": f"{n}.jpg",
            "question": "Is there a dog in the image?",
            "split": ("random", "popular")[n % 2],
            "label": ("yes", "no")[n // 2 % 2],
            "response": ("Yes", "No")[(n // 2 + (n in wrong)) % 2],
        }
        for n in range(count)
    ]
    return score("pope", rows, **settings)


def add(study, name, *seeds, control_of="", count=200, **condition):
    """A condition, given the wrong answers of each of its seeds."""
    for seed, wrong in enumerate(seeds):
        folder = f"{name}-{seed}"
        pope(wrong, count, out=study / folder)
        keys = {"model": "m", "seed": seed, **condition}
        earlier = read_study(study) if (study / STUDY).is_file() else []
        write_study(study, [*earlier, StudyEntry(folder, name, keys, control_of)])
    return study

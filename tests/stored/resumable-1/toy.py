"""The models behind these folders. Their answers are keyed by this file's bytes: never edit it."""

from pathlib import Path


def answer(prompt, image=None, frames=None):
    Path("calls.txt").touch()
    if frames:
        return '{"A": "fear"}'
    return "A dog on a bench." if "describe" in prompt else "A" if "\nA. " in prompt else "Yes"


def sample(image, prompt, seed, warmth):
    Path("calls.txt").touch()
    return ("Yes", "No")[seed % 2]


def judge(prompt, image=None):
    Path("calls.txt").touch()
    return '{"accuracy": 4, "correctness": 3, "detailedness": 2, "score": 3, "ready": "yes"}'

"""The model behind the folder `function`. Its answers are keyed by this file's bytes: never edit it."""

from pathlib import Path

THINGS = ("dog", "cat", "bus", "kite", "pizza", "bench")


def answer(image, prompt, seed, system, skill):
    Path("calls.txt").touch()
    number = image.getpixel((0, 0))[0] if image else 0
    seen = [THINGS[number % 6], THINGS[(number + 1) % 6]]
    if seed % 10 >= skill:
        seen[0] = THINGS[(number + 3) % 6]
    if "describe" in prompt:
        return f"There is a {seen[0]}. There is a {seen[1]}."
    return "Yes" if any(thing in prompt for thing in seen) else "No"

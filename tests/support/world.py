"""A small world: plain images whose colour says what is in them, and models that know it."""

import base64
import io
import re

from PIL import Image

from support.command import write_rows

OBJECTS = ("dog", "cat", "bus", "kite", "pizza", "bench")
ORACLE = "py:support.world:oracle"
calls = []


def held(number):
    return [OBJECTS[number % 6], OBJECTS[(number + 1) % 6]]


def name(number):
    return f"COCO_val2014_{number:012}.png"


def png(number):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), (number, 0, 0)).save(file, "PNG")
    return file.getvalue()


def embedded(number):
    return base64.b64encode(png(number)).decode()


def write_images(folder, count=4):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(1, count + 1):
        (folder / name(number)).write_bytes(png(number))
    return folder


def pope_rows(split, count=4):
    """Each image's yes question is the same in every split, as in the real thing."""
    away = {"adversarial": 2, "popular": 3, "random": 4}[split]
    asked = [
        (number, thing, label)
        for number in range(1, count + 1)
        for thing, label in ((held(number)[0], "yes"), (OBJECTS[(number + away) % 6], "no"))
    ]
    return [
        {
            "question_id": n,
            "image": name(i),
            "text": f"Is there a {thing} in the image?",
            "label": label,
        }
        for n, (i, thing, label) in enumerate(asked, 1)
    ]


def write_pope(folder, count=4):
    for split in ("adversarial", "popular", "random"):
        write_rows(folder / f"coco_pope_{split}.json", pope_rows(split, count))
    write_images(folder / "images", count)
    return folder


def write_objects(folder, count=4):
    write_images(folder / "images", count)
    rows = [{"image": name(number), "objects": held(number)} for number in range(1, count + 1)]
    return write_rows(folder / "objects.jsonl", rows)


def oracle(image, prompt, invent=""):
    """Knows what each image holds, and also claims whatever it is told to invent."""
    number = image.getpixel((0, 0))[0]
    calls.append((number, prompt))
    seen = held(number) + invent.split()
    if options := re.findall(r"^([A-D])\. (\w+)", prompt, re.MULTILINE):
        return next(letter for letter, thing in options if thing in seen)
    if asked := re.match(r"Is there an? (\w+)", prompt):
        return "Yes" if asked[1] in seen else "No"
    return " ".join(f"There is a {thing}." for thing in seen)


def always(image, prompt, say):
    return say


def sampling(image, prompt, seed):
    return f"There is a dog, number {seed}."


def senses(frames, sound, prompt):
    return f"{len(frames)} frames" + ", sound" * (sound is not None)

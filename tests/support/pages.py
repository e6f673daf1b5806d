"""Runs to report on, and ways to read the page."""

import sightcheck
from sightcheck.core.result import Run
from support import world
from support.command import write_rows


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def count(page):
    return page.get_by_role("status").inner_text()


def scored(name, benchmark, responses, **settings):
    rows = [{"id": key, "response": text} for key, text in responses.items()]
    return Run(name, {}, {benchmark: sightcheck.score(benchmark, rows, **settings)})


def captioned(folder, name, captions):
    data = world.write_objects(folder, len(captions))
    responses = {world.name(number): text for number, text in enumerate(captions, 1)}
    return scored(name, "chair", responses, data=data, images=folder / "images")


def asked(folder, name, wrong, items=60):
    """A POPE run whose answers to the questions numbered in `wrong` are wrong."""
    rows = [
        {
            "question_id": n,
            "image": f"{n // 2}.png",
            "text": f"Is there a thing{n} in the image?",
            "label": "yes" if n % 2 else "no",
        }
        for n in range(items)
    ]
    data = write_rows(folder / "questions.jsonl", rows)
    responses = {n: "Yes" if n % 2 != (n in wrong) else "No" for n in range(items)}
    return scored(name, "pope", responses, data=data)

"""A whole benchmark: name an image's main colour. Its data is rows of id, image and colour."""

from sightcheck.benchmarks.kit.standard import Standard
from sightcheck.core.benchmark import Item, Mark, Marking
from sightcheck.core.metric import mean

QUESTION = "What is the main colour? Answer in one word."


class Colours(Standard):
    """The main colour of an image."""

    name, title = "colours", "Colours"
    max_new_tokens = 8

    def item(self, row):
        return Item(row.need("id"), "", QUESTION, QUESTION, row.need("colour", "label"))

    def mark(self, answered, judge):
        marks = []
        for item, answer in answered:
            colour = answer.text.strip(" .\n").lower() or None
            right = colour == item.truth
            counts = {"asked": 1, "right": int(right)}
            marks.append(Mark("ok" if colour else "unparsed", colour, right, counts))
        return Marking(marks)

    def metrics(self):
        return [mean("accuracy", "right", over="asked")]

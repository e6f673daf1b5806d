"""A whole benchmark: name an image's main colour. Its data is rows of id, image and colour."""

from sightcheck.benchmarks.answers import read_answers
from sightcheck.benchmarks.joins import join_by_id
from sightcheck.core.benchmark import Benchmark, Dataset, Item, Mark, Marking
from sightcheck.core.metric import mean
from sightcheck.files.image_finder import ImageFinder
from sightcheck.files.tables import read_rows

QUESTION = "What is the main colour? Answer in one word."


class Colours(Benchmark):
    """The main colour of an image."""

    name = "colours"
    max_new_tokens = 8

    def load(self):
        finder = ImageFinder(self.setup)
        return Dataset(
            [
                Item(
                    r.need("id"),
                    r.need("image"),
                    QUESTION,
                    QUESTION,
                    r.need("colour"),
                    finder.of(r),
                )
                for r in read_rows(self.setup.data)
            ]
        )

    def join(self, answers):
        dataset = self.load()
        return dataset, join_by_id(
            dataset.items, read_answers(answers, self.setup.fields, self.name)
        )

    def mark(self, answered, judge):
        marks = []
        for item, answer in answered:
            colour = answer.text.strip(" .\n").lower() or None
            right = colour == item.truth
            marks.append(
                Mark("ok" if colour else "unparsed", colour, right, {"asked": 1, "right": right})
            )
        return Marking(marks)

    def metrics(self):
        return [mean("accuracy", "right", over="asked")]

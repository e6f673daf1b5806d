"""Multiple choice, with the options in an item's `extra`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sightcheck.benchmarks.kit.closed import Closed, S
from sightcheck.benchmarks.kit.matching import listed
from sightcheck.core.benchmark import Answer, Item
from sightcheck.core.detail import Detail
from sightcheck.core.protocol import DEFAULT_PROTOCOL, Protocol
from sightcheck.reading import VERSION
from sightcheck.reading.choice import read_choice

INSTRUCTION = "Answer with the option's letter from the given choices directly."


class Choice(Closed[S]):
    protocols: ClassVar[Mapping[str, Protocol[Any]]] = {
        DEFAULT_PROTOCOL: Protocol(read_choice, VERSION)
    }
    needed_blanks = ("question", "options")

    def options(self, item: Item) -> Mapping[str, str]:
        options: Mapping[str, str] = item.extra.get("options", {})
        return options

    def read(self, item: Item, answer: Answer) -> str | None:
        cut_off = answer.finish == "cut_off"
        letter: str | None = self.rules.reader(answer.text, self.options(item), cut_off=cut_off)
        return letter

    def detail(self, item: Item) -> Detail:
        return {"options": self.options(item)}

    def blanks(self, item: Item) -> Mapping[str, str]:
        hint = item.extra.get("hint") or ""
        return {"question": item.question, "options": listed(self.options(item)), "hint": hint}

    def prompt(self, item: Item, instruction: str | None) -> str:
        blanks = self.blanks(item)
        lines = (blanks["hint"], blanks["question"], blanks["options"], instruction)
        return "\n".join(line for line in lines if line)

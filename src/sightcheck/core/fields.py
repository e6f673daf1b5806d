"""The user's names for a table's fields."""

from collections.abc import Mapping


class Fields(dict[str, str]):
    """Our name to the file's. Readers note what they met, so that a mistyped name can be caught."""

    def __init__(self, given: Mapping[str, str] | None = None) -> None:
        super().__init__(given or {})
        self.present: dict[object, None] = {}  # the files' own names, in order
        self.found: set[str] = set()  # our names whose field some row had
        self.wanted: set[str] = set()  # the columns that a benchmark looked for

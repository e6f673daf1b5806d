"""Read which option an answer picks."""

import re
from collections.abc import Mapping

from sightcheck.reading.clean import visible


def read_choice(response: str, options: Mapping[str, str]) -> str | None:
    """The letter that `response` opens with."""
    opening = re.match(r"\(?([A-Z])(?:[.):]|$)", visible(response).upper())
    return opening[1] if opening and opening[1] in options else None

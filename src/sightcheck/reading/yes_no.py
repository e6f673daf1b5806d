"""Read a yes or a no."""

import re
from typing import Literal

from sightcheck.reading.clean import visible


def read_yes_no(response: str, question: str = "") -> Literal["yes", "no"] | None:
    """The answer that `response` opens with."""
    opening = re.match(r"(yes|no)\s*(?:[.,!]|$)", visible(response).lower())
    if not opening:
        return None
    return "yes" if opening[1] == "yes" else "no"

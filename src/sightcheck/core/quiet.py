"""Keeps transformers' advice off the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from sightcheck.core.errors import require


@contextmanager
def quiet() -> Iterator[None]:
    """What matters in that advice, such as missing weights, its callers check for themselves."""
    logging = require("transformers", "hf").utils.logging
    level = logging.get_verbosity()
    if level == logging.WARNING:  # any other level is the user's choice
        logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)

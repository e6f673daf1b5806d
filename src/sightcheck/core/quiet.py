"""Keeps transformers' advice and its bar for loading weights off the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sightcheck.core.errors import require


@contextmanager
def quiet() -> Iterator[None]:
    """What matters in that advice, such as missing weights, its callers check for themselves."""
    logging = require("transformers", "hf").utils.logging
    level = logging.get_verbosity()
    if level == logging.WARNING:  # any other level is the user's choice
        logging.set_verbosity_error()

    def without_loading_bar(make: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        if kwargs.get("desc") == "Loading weights":  # a download's bar stays: it may take minutes
            kwargs = {**kwargs, "disable": True}
        return hook(make, args, kwargs) if hook else make(*args, **kwargs)

    hook = logging.set_tqdm_hook(without_loading_bar)
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(level)

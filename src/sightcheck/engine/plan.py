"""Turns items into requests, each keyed by everything that decides its reply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import Item
from sightcheck.core.errors import SightcheckError
from sightcheck.core.hashing import digest, file_digest
from sightcheck.core.media import ClipFile, ImageFile
from sightcheck.core.model import Model, Request


@dataclass(frozen=True)
class Call:
    request: Request
    medium: ImageFile | ClipFile | None
    content: str  # the hash of the medium: one image under two names is one image


class Planner:
    def __init__(
        self,
        identity: object,
        repeatable: bool,
        seed: int,
        video: object = None,
        contents: dict[Path, str] | None = None,  # files' hashes, to share between planners
    ) -> None:
        self._identity = digest(identity)
        self._repeatable, self._seed, self._video = repeatable, seed, video
        self._contents = {} if contents is None else contents

    def call(
        self,
        name: str,
        prompt: str,
        medium: ImageFile | ClipFile | None,
        max_new_tokens: int,
        schema: Mapping[str, Any] | None = None,
        **how: Any,
    ) -> Call:
        """`name` is the item's id, which sets its seed wherever it comes in the run.

        `how` is further fields of the request. Give only those that the user has set: the keys
        in released folders hold none.
        """
        content = self._content(medium.path) if medium else ""
        if medium and (altered := medium.edit if isinstance(medium, ClipFile) else medium.grey):
            content = digest(content, altered)
        view = (
            (medium.until, medium.transcript, self._video) if isinstance(medium, ClipFile) else None
        )
        seed = 0 if self._repeatable else int(digest(self._seed, name)[:8], 16) >> 1
        deciding = (self._identity, content, view, prompt, max_new_tokens, schema, seed)
        key = digest(*deciding, how) if how else digest(*deciding)
        # A model's own code may change the working folder while media are decoded.
        medium = medium and replace(medium, path=medium.path.absolute())
        return Call(Request(key, prompt, max_new_tokens, seed, schema, **how), medium, content)

    def _content(self, path: Path) -> str:
        if path not in self._contents:
            try:
                self._contents[path] = file_digest(path)
            except OSError:  # a dry run still counts its calls, and in a real one decoding fails
                self._contents[path] = str(path)
        return self._contents[path]


def in_turn(queues: Iterable[Iterable[str]]) -> list[str]:
    """The first of each queue, then the second of each, and so on."""
    return [entry for entry in chain(*zip_longest(*queues)) if entry is not None]


def limited(items: Sequence[Item], limit: int) -> list[Item]:
    """The items of `limit` whole clusters, taken from each slice in turn."""
    queues: dict[str, dict[str, None]] = {}
    for item in items:
        queues.setdefault(next(iter(item.slices.values()), ""), {})[item.cluster] = None
    chosen = set(list(dict.fromkeys(in_turn(queues.values())))[:limit])
    return [item for item in items if item.cluster in chosen]


def check_takes(model: Model, media: Iterable[ImageFile | ClipFile | None], work: str) -> None:
    for kind in set(map(type, media)):
        needs = {ImageFile: {"image"}, ClipFile: {"frames", "file"}}.get(kind)
        if needs and not needs & model.takes:
            raise SightcheckError(
                f"{work} needs a model that takes {' or '.join(sorted(needs))}, and {model.spec} "
                f"takes {', '.join(sorted(model.takes)) or 'only text'}. Choose another."
            )

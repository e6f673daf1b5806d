"""The user's `processor.KEY` arguments, each given to whatever reads it."""

import copy
import inspect
import re
from collections.abc import Mapping
from typing import Any

import jinja2.meta

from sightcheck.core.errors import unknown
from sightcheck.models.hf.options import PROCESSOR

_PARTS = {
    "images_kwargs": ("image_processor",),
    "videos_kwargs": ("video_processor",),
    "audio_kwargs": ("audio_processor", "feature_extractor"),
}
# The benchmark chooses the frames, and we choose the form of the output.
_NOT_THE_USERS = {"do_sample_frames", "fps", "num_frames", "video_metadata", "return_tensors"}
_GIVEN_TO_TEMPLATES = {"messages", "add_generation_prompt", "raise_exception", "strftime_now"}
_PIXEL_LIMITS = {"min_pixels": "shortest_edge", "max_pixels": "longest_edge"}


class Processing:
    """A copy of a processor, set up by the arguments."""

    def __init__(self, original: Any, config: Any, arguments: Mapping[str, Any]) -> None:
        self.processor = processor = copy.copy(original)
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.parts: dict[str, Any] = {}
        for kind, names in _PARTS.items():
            for name in names:
                if vars(processor).get(name) is not None:
                    self.parts[kind] = vars(processor)[name] = copy.copy(vars(processor)[name])
        if getattr(config, "audio_config", True) is None:
            self.parts.pop("audio_kwargs", None)  # a family's processor, but a model without ears
        self._arguments: dict[str, dict[str, Any]] = {kind: {} for kind in self.parts}
        self.variables: dict[str, Any] = {}
        self.doubtful: list[str] = []  # keys that change a setting, which nothing may read
        for key, value in arguments.items():
            self._set(key, value)

    def arguments(self) -> dict[str, Any]:
        """Those of one call, by part."""
        return {kind: dict(arguments) for kind, arguments in self._arguments.items()}

    def keys_of(self, kind: str) -> set[str]:
        valid = getattr(self.parts[kind], "valid_kwargs", None)
        return set(getattr(valid, "__annotations__", ())) - _NOT_THE_USERS

    def template_variables(self) -> set[str]:
        template = self.processor.chat_template
        template = template.get("default") if isinstance(template, dict) else template
        # transformers adds these two tags to the language.
        source = re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", template or "")
        tree = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(source)
        ours = _GIVEN_TO_TEMPLATES.union(self.tokenizer.special_tokens_map)
        return jinja2.meta.find_undeclared_variables(tree) - ours

    def _set(self, key: str, value: Any) -> None:
        processor = self.processor
        own = {"chat_template"}
        if processor is not self.tokenizer:
            own |= inspect.signature(type(processor)).parameters.keys() & vars(processor).keys()
            own -= set(processor.get_attributes())
        variables = self.template_variables()
        known = own.union(variables, *map(self.keys_of, self.parts))
        if key not in known:
            names = [PROCESSOR + name for name in sorted(known)]
            raise unknown("model argument", PROCESSOR + key, names)
        readers = {kind: part for kind, part in self.parts.items() if key in self.keys_of(kind)}
        if key in own:
            setattr(processor, key, value)
        elif key in variables:
            self.variables[key] = value
        for kind, part in readers.items():
            arguments = self._arguments[kind]
            if key in _PIXEL_LIMITS and _PIXEL_LIMITS[key] in dict(part.size or {}):
                # On its own, either limit would make Qwen's processors forget the other.
                arguments["size"] = {**arguments.get("size", dict(part.size))}
                arguments["size"][_PIXEL_LIMITS[key]] = value
                continue
            if (getattr(part, key, None) or False) != value and key not in self.doubtful:
                self.doubtful.append(key)
            # Some parts read only their attributes, and some processors override those.
            arguments[key] = value
            setattr(part, key, value)

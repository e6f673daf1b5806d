"""Which objects each image holds: from COCO annotations, object lists or chair.pkl."""

import pickle
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from sightcheck.core.errors import SightcheckError, log
from sightcheck.core.fields import Fields
from sightcheck.files.image_finder import image_name
from sightcheck.files.json_records import read_json
from sightcheck.files.rows import Row, as_text, image_key
from sightcheck.files.tables import read_rows, table_files
from sightcheck.files.text import open_bytes, read_lines


@dataclass
class Annotations:
    """Each mapping is keyed by `image_key`."""

    objects: dict[str, list[str]] = field(default_factory=dict)
    captions: dict[str, list[str]] = field(default_factory=dict)  # written by people
    names: dict[str, str] = field(default_factory=dict)  # file names, where the source has them
    aliases: dict[str, str] = field(default_factory=dict)  # an image's number to its key


def _is_pickle(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(1) == b"\x80"


def read_annotations(path: Path, fields: Fields) -> Annotations:
    found = Annotations()
    for file in _files(path):
        if _is_pickle(file):
            found.objects.update(_unpickle(file))
        elif (coco := _as_coco(file)) is not None:
            _add_coco(found, file, coco)
        else:
            for row in read_rows(file, fields):
                _add_row(found, row)
    if not found.objects:
        raise SightcheckError(
            f"{path} says of no image which objects it holds. Give COCO's instances file or its "
            'folder, rows of {"image", "objects"}, or chair.pkl.'
        )
    return found


def read_coco(path: Path) -> Annotations:
    """One file in COCO's format, which may hold captions alone."""
    found = Annotations()
    _add_coco(found, path, read_json(path))
    return found


def listed_objects(row: Row, *names: str) -> list[str]:
    listed = row.structure(*names)
    if isinstance(listed, str):
        listed = re.split(r"[,;|\n]", listed)
    if not isinstance(listed, (list, tuple, set, type(None))):
        raise row.error(f'its objects are {listed!r}. Give a list, such as ["dog", "bench"].')
    return [name for entry in listed or () if (name := as_text(entry).strip())]


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        instances = [path]
    elif not (instances := [*path.glob("instances_*.json*"), *path.glob("*/instances_*.json*")]):
        yield from sorted(path.glob("*.pkl")) or table_files(path)
        return
    # A whole COCO folder has train sets too, which are several times as large and never tested.
    for file in sorted([f for f in instances if "_val" in f.name] or instances):
        yield file
        if file.name.startswith("instances_"):
            captions = file.with_name(file.name.replace("instances_", "captions_"))
            if captions.is_file():
                yield captions
            else:
                log.info("No %s beside it: truth is the annotated objects alone.", captions.name)


def _as_coco(path: Path) -> dict[str, Any] | None:
    if ".json" not in path.name.lower():
        return None
    start = "".join(line[:1000] for line in islice(read_lines(path), 5)).lstrip()
    whole = read_json(path) if start.startswith("{") else None
    return whole if isinstance(whole, dict) and {"images", "annotations"} <= whole.keys() else None


def _add_coco(found: Annotations, path: Path, coco: dict[str, Any]) -> None:
    try:
        classes = {category["id"]: str(category["name"]) for category in coco.get("categories", ())}
        keys = {}
        for image in coco["images"]:
            name = str(image.get("file_name", image["id"]))
            keys[image["id"]] = found.aliases[image_key(str(image["id"]))] = key = image_key(name)
            if found.names.setdefault(key, name) != name and key != image_key(str(image["id"])):
                raise SightcheckError(
                    f"{path}: the images {found.names[key]} and {name} share a name. Rename one."
                )
            if classes:
                found.objects.setdefault(key, [])
        for annotation in coco["annotations"]:
            key = keys[annotation["image_id"]]
            if "caption" in annotation:
                found.captions.setdefault(key, []).append(str(annotation["caption"]))
            elif (name := classes[annotation["category_id"]]) not in found.objects[key]:
                found.objects[key].append(name)
    except (KeyError, TypeError, AttributeError) as error:
        raise SightcheckError(
            f"{path} is not whole COCO annotations ({type(error).__name__}: {error}). Every "
            "annotation needs an image_id and a category_id that the file lists."
        ) from error


def _add_row(found: Annotations, row: Row) -> None:
    name = image_name(row) or row.text("id")
    if name is None:
        raise row.lacks("image")
    if not row.has("objects", "gt_object", "value"):
        raise row.lacks("objects")
    key, objects = image_key(name), listed_objects(row, "objects", "gt_object", "value")
    if "/" in name and found.names.get(key, name) != name:
        raise row.error(f"the images {found.names[key]} and {name} share a name. Rename one.")
    if set(found.objects.setdefault(key, objects)) != set(objects):
        raise row.error(f"the image {name} was listed before with other objects. Keep one row.")
    found.names[key] = name


class _Inert(dict[Any, Any]):
    """Stands in for every class and function that a pickle names, so that it can run nothing."""

    state: Any = None

    def __init__(self, *arguments: object) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name == "set" and module in ("builtins", "__builtin__"):
            return lambda members=(): list(members) if type(members) is list else []
        if name in ("CHAIR", "defaultdict", "OrderedDict", "list", "dict"):
            return type(name, (_Inert,), {})
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and no code is run")


def _unpickle(path: Path) -> dict[str, list[str]]:
    with open_bytes(path) as file:
        try:
            whole = _DataUnpickler(file).load()
            objects = (getattr(whole, "state", None) or whole)["imid_to_objects"]
            return {str(image): [*map(str, names)] for image, names in objects.items()}
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise SightcheckError(
                f"{path} is not a chair.pkl with imid_to_objects ({error}). Give the published "
                "one, or COCO annotations."
            ) from error

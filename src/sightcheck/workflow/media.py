"""Gets items' images onto the disk and checks them, before any model is called."""

from collections.abc import Iterable

from sightcheck.core.benchmark import Item
from sightcheck.core.errors import MediaError
from sightcheck.core.media import ImageFile
from sightcheck.files import sources

_SHOWN = 5


def prepare_images(items: Iterable[Item]) -> None:
    from sightcheck.files.images import check_image  # plain scoring should not pay for Pillow

    users = {item.medium: item.id for item in items if isinstance(item.medium, ImageFile)}
    sources.obtain_images(users)
    faults = []
    for image, item in users.items():
        try:
            check_image(image.path)
        except MediaError as error:
            faults.append(f"Item {item}: {error}")
    if faults:
        more = [f"{len(faults):,} of {len(users):,} images cannot be used."] * (len(faults) > 1)
        raise MediaError("\n".join([*faults[:_SHOWN], *more]))

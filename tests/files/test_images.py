import io

import numpy as np
import pytest
from PIL import Image

from sightcheck.core import limits
from sightcheck.core.errors import MediaError
from sightcheck.files.images import check_image, decode_image


def noise(kind):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(255, size=(64, 64, 3), dtype="uint8")).save(
        file, kind
    )
    return file.getvalue()


@pytest.mark.parametrize("read", [check_image, decode_image])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (noise("JPEG")[:1500], "is broken"),
        (noise("PNG")[:1500], "is broken"),
        (b"OPENAI_API_KEY=secret", "is no JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n", "is no JPEG"),
    ],
    ids=["cut JPEG", "cut PNG", "text", "EPS"],
)
def test_only_whole_images_pass(tmp_path, read, content, message):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(MediaError, match=message):
        read(tmp_path / "a.jpg")


def test_pixel_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 1000)
    Image.new("RGB", (40, 40)).save(tmp_path / "a.png")
    with pytest.raises(MediaError, match="limit of 1,000 pixels"):
        check_image(tmp_path / "a.png")


def test_plain_files_keep_their_bytes(tmp_path):
    (tmp_path / "a").write_bytes(noise("JPEG"))
    assert decode_image(tmp_path / "a").original == ("image/jpeg", noise("JPEG"))


def test_what_follows_the_image_in_its_file_is_not_sent(tmp_path):
    (tmp_path / "a").write_bytes(noise("PNG") + b"private notes")
    assert decode_image(tmp_path / "a").original is None


def test_images_come_upright_and_as_a_person_sees_them(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=turned)
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.fromarray(np.full((4, 4), 0x8000, "uint16")).save(tmp_path / "deep.png")
    upright = decode_image(tmp_path / "turned.jpg")
    assert (upright.pixels.size, upright.original) == ((20, 40), None)
    assert decode_image(tmp_path / "clear.png").pixels.getpixel((0, 0)) == (255, 255, 255)
    assert decode_image(tmp_path / "deep.png").pixels.getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(
    ("black", "white", "kind", "name"),
    [
        (0, 255, "uint16", "a.png"),
        (0, 1023, "uint16", "a.png"),
        (0, 4095, "uint16", "a.png"),
        (0, 4095, "uint16", "a.tif"),
        (0, 65535, "int32", "a.tif"),
        (-1000, 3000, "int32", "a.tif"),
        (0, 1, "float32", "a.tif"),
        (0, 7.5, "float32", "a.tif"),
        (0, 255, "float32", "a.tif"),
    ],
)
def test_deep_images_span_black_to_white(tmp_path, black, white, kind, name):
    Image.fromarray(np.linspace([black], [white], 4).astype(kind)).save(tmp_path / name)
    assert np.asarray(decode_image(tmp_path / name).pixels)[:, 0, 0].tolist() == [0, 85, 170, 255]


def test_holes_in_a_float_image_do_not_blank_it(tmp_path):
    Image.fromarray(np.array([[np.nan, np.inf, 0.2]], "float32")).save(tmp_path / "a.tif")
    assert np.asarray(decode_image(tmp_path / "a.tif").pixels)[0, :, 0].tolist() == [0, 255, 51]

"""LLaVA-1.5 runs as its authors ran it, and other models of its class as they are."""

import json

import pytest
import torch
import transformers
from PIL import Image

from sightcheck.core.errors import SightcheckError
from sightcheck.core.model import ModelSpec
from sightcheck.models.hf import HuggingFace
from support.local_models import answered, groups, picture, recording_logits
from support.tiny_models import PORT_TEMPLATE, save_llava_port, tiny

VICUNA = (
    "A chat between a curious user and an artificial intelligence assistant. The assistant gives "
    "helpful, detailed, and polite answers to the user's questions."
)
WIDE = picture(1).pixels
SQUARE = Image.new("RGB", (96, 96), (122, 116, 104))
SQUARE.paste(WIDE, (0, 16))


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    return save_llava_port(tmp_path_factory.mktemp("fine-tune"))


def hf(folder, arguments=(), system=None, **more):
    arguments = {"device": "cpu", **dict(arguments), **more}
    return HuggingFace(ModelSpec("hf", str(folder), arguments, system=system))


def assert_reads(model, folder, image, lead):
    inputs = transformers.AutoProcessor.from_pretrained(folder)(
        image, f"{lead}USER: <image>\nWhat is it? ASSISTANT:", return_tensors="pt"
    )
    expected = transformers.AutoModelForImageTextToText.from_pretrained(folder)(**inputs).logits
    with recording_logits() as passes:
        answered(model, groups((picture(1), ["What is it?"]), limit=1))
    assert torch.allclose(passes[-1][0, -1], expected[0, -1], atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "system", "image", "lead"),
    [
        ({}, None, SQUARE, f"{VICUNA} "),
        ({"share": False}, None, SQUARE, f"{VICUNA} "),
        ({}, "Be brief.", SQUARE, "Be brief. "),
        ({"pad_to_square": False}, None, WIDE, f"{VICUNA} "),
        ({"authors_setup": False}, None, WIDE, ""),
        ({"authors_setup": False, "pad_to_square": True}, None, SQUARE, ""),
        ({"processor.chat_template": f"Its own. {PORT_TEMPLATE}"}, None, SQUARE, "Its own. "),
    ],
    ids=["default", "plain", "system", "cropped", "port", "padded port", "line in template"],
)
def test_the_prompt_and_the_pixels(port, arguments, system, image, lead):
    assert_reads(hf(port, arguments, system), port, image, lead)


def test_it_is_part_of_the_identity(port):
    authors, ported = hf(port), hf(port, authors_setup=False)
    assert authors.identity == ported.identity | {"system": VICUNA, "pad_to_square": True}
    assert not ported.identity.keys() & {"system", "pad_to_square"}
    assert authors.pool != ported.pool


def test_a_copy_without_a_template_gets_vicuna_s(tmp_path):
    (save_llava_port(tmp_path) / "chat_template.jinja").unlink()
    config = json.loads((tmp_path / "config.json").read_text())
    config["text_config"]["_name_or_path"] = "lmsys/vicuna-7b-v1.5"
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert_reads(hf(tmp_path), tmp_path, SQUARE, f"{VICUNA} ")


def test_other_models_are_left_as_they_are(port, tmp_path):
    phi = PORT_TEMPLATE.replace("USER: ", "<|user|>").replace("ASSISTANT:", "<|assistant|>")
    config = save_llava_port(tmp_path) / "config.json"
    config.write_text(config.read_text().replace('"llama"', '"mistral"'))
    for other in (hf(tmp_path), hf(port, {"processor.chat_template": phi}), hf(tiny("llava_next"))):
        assert not other.identity.keys() & {"system", "pad_to_square"}


def test_a_template_that_misplaces_the_system_line_is_refused(port):
    template = PORT_TEMPLATE.replace("else '' }}", "else 'ASSISTANT: ' }}")
    with pytest.raises(SightcheckError, match="authors_setup=false"):
        hf(port, {"processor.chat_template": template})


def test_the_reference_checkpoint_is_recognised(shared):
    folder = shared / "methods/tiny-llava"
    assert hf(folder).identity.items() >= {"system": VICUNA, "pad_to_square": True}.items()

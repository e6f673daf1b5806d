"""Visual contrastive decoding (Leng et al., CVPR 2024, arXiv:2311.16922)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from PIL.Image import Image

from sightcheck.core.errors import SightcheckError

VERSION = "vcd/1"  # changes whenever the answers would

_STEPS = 1000
# The variance that each step of diffusion adds: a sigmoid from 0.00001 to 0.005.
_VARIANCES = 1e-5 + (5e-3 - 1e-5) * torch.linspace(-6, 6, _STEPS).sigmoid()


@dataclass(frozen=True)
class Vcd:
    """Favours the tokens that the image makes likelier than a noised copy of it does."""

    alpha: float = 1.0  # the strength of the contrast
    beta: float = 0.1  # a token is plausible from this share of the likeliest one's probability
    noise_step: int = 500
    seed: int = 0  # draws other noise for every image

    def __post_init__(self) -> None:
        for name, kinds, most, wanted in (
            ("alpha", (int, float), torch.inf, "a number of 0 or more"),
            ("beta", (int, float), 1, "a number from 0 to 1"),
            ("noise_step", (int,), _STEPS - 1, f"a whole number from 0 to {_STEPS - 1}"),
            ("seed", (int,), 2**32, "a whole number of 0 or more"),
        ):
            value = getattr(self, name)
            if type(value) not in kinds or not 0 <= value <= most:
                raise SightcheckError(f"vcd's {name}={value!r} is not valid: give {wanted}.")

    def views(self, image: Image, seed: int) -> list[Callable[[torch.Tensor], torch.Tensor]]:
        signal = (1 - _VARIANCES[: self.noise_step + 1]).prod()

        def noised(pixels: torch.Tensor) -> torch.Tensor:
            dice = torch.Generator().manual_seed(seed + self.seed)
            noise = torch.randn(pixels.shape, generator=dice)
            return signal.sqrt() * pixels + (1 - signal).sqrt() * noise

        return [noised]

    def combine(self, logits: torch.Tensor) -> torch.Tensor:
        clear, noised = logits
        implausible = (clear - clear.max()).exp() < self.beta
        contrast: torch.Tensor = (1 + self.alpha) * clear - self.alpha * noised
        return contrast.masked_fill(implausible, -torch.inf)

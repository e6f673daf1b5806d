"""Your own decoder: --decoder examples/my_decoder.py:Blind --decoder-arg strength=0.5"""

import math


class Blind:
    """Favours what the model says with the image over what it would say without one."""

    def __init__(self, strength=1.0, plausible=0.1):
        self.strength, self.plausible = strength, plausible

    def views(self, image, seed):
        return [None]  # each is a PIL image, None for no image, or a function of the pixel values

    def combine(self, logits):
        seeing, blind = logits.log_softmax(-1)  # a row for the image, then one for each view
        unlikely = seeing < seeing.max() + math.log(self.plausible)
        return (seeing + self.strength * (seeing - blind)).masked_fill(unlikely, -math.inf)

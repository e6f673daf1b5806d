"""How many sequences a batch may hold."""

from sightcheck.core.errors import log
from sightcheck.models.hf.hardware import free_bytes
from sightcheck.models.hf.runner import Runner

_MOST_ON_A_CPU = 64  # more gain little there, and a killed run loses all that a batch was writing
_MOST = 256
_CACHE_SHARE = 0.25  # of free memory; a cache has spare room, and exists twice while it grows
_FIRST_WAIT = 4  # media


class Capacity:
    """It halves when memory runs out, and tries its full size again after ever longer waits."""

    def __init__(self, runner: Runner, batch_size: int | None) -> None:
        automatic = _MOST_ON_A_CPU if runner.model.device.type == "cpu" else _MOST
        self.most = self._full = batch_size or automatic
        self._tokens = None if batch_size else _tokens_that_fit(runner)
        self._wait, self._waited = _FIRST_WAIT, 0

    def lanes(self, longest: int) -> int:
        return self.most if self._tokens is None else min(self.most, self._tokens // longest)

    def shrink(self, lanes: int) -> bool:
        """Memory ran out with that many. False if there were too few to blame."""
        if (lanes := min(lanes, self.most)) <= 1:
            self.most = self._full
            return False
        self.most, self._waited = lanes // 2, 0
        log.warning("Memory ran out, so the batch size is now %d for a while.", self.most)
        return True

    def count_medium(self) -> None:
        self._waited += 1
        if self.most < self._full and self._waited > self._wait:
            self.most, self._wait = self._full, self._wait * 4


def _tokens_that_fit(runner: Runner) -> int:
    text, model = runner.text_config, runner.model
    head = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    token = 2 * text.num_hidden_layers * text.num_key_value_heads * head * model.dtype.itemsize
    devices = {weights.device for weights in model.get_decoder().parameters()}
    # Layers spread over several devices spread their cache too; the fullest device decides.
    return int(_CACHE_SHARE * len(devices) * min(map(free_bytes, devices)) / token)

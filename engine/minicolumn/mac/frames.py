"""What the two wirings for frames share: checking frames, replay, and asking the witnesses."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Integers
from minicolumn.errors import InputError
from minicolumn.mac.capacity import MOST_WITNESSES, Damage
from minicolumn.mac.kernels.weights import Sequences, Units
from minicolumn.mac.model import Model
from minicolumn.mac.results import Familiarity
from minicolumn.mac.sequences import Frames, Given
from minicolumn.mac.settings import Settings

_FEW_WITNESSES = MOST_WITNESSES // 4
_UNLUCKY = 2  # so many sequences may fail by chance in a mac that has room
_REGROWTH = 1.01


class _Examined(NamedTuple):
    """The damage that the witnesses last showed, and the size that the mac had then."""

    sequences: int
    edges: int
    damage: Damage


class FrameModel(Model):
    """A mac that holds frames."""

    _FOR_MORE_INPUTS: str  # advice for an input that is out of range

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._examined = _Examined(0, 0, Damage())

    def load(self) -> float:
        """Correct the estimate by what the witnesses show."""
        estimate = self._estimated_load()
        if not self.witnesses:
            return estimate
        failed, damage = self._recent_damage()
        if failed <= _UNLUCKY and estimate <= 1:
            damage = 0.0
        if damage > 1:
            return max(estimate, 1.01)
        if len(self.witnesses) < _FEW_WITNESSES <= self.count:  # most was learned before it kept witnesses
            return estimate
        return min(max(estimate, self.NEARLY_FULL * (damage > 0.5)), 1.0)

    def replay(self, codes: Sequences, steps: int) -> Sequences:
        return self._replay(codes, np.full(len(codes.frames) - 1, steps))

    def score(self, given: Given) -> Familiarity:
        return self._recognise(self._prepare(given))[0]

    def _prepare(self, given: Given) -> Sequences:
        if not isinstance(given, Frames):
            raise InputError(
                f"This mac has {self.settings.wiring} wiring, so each sequence must be a list of frames, and each "
                "frame a list of input numbers. For tokens, create a mac without wiring, rule or inputs."
            )
        return given.checked(self.settings.inputs, self._FOR_MORE_INPUTS)

    def _recent_damage(self) -> Damage:
        """Ask the witnesses again once the mac has grown by a hundredth, so that small lessons stay cheap."""
        last, edges = self._examined, self.sizes()["edges"]
        if self.count > _REGROWTH * last.sequences or edges > _REGROWTH * last.edges:
            self._examined = _Examined(self.count, edges, self._damage())
        return self._examined.damage

    @abstractmethod
    def _replay(self, codes: Sequences, steps: Integers) -> Sequences:
        """Give the codes after each code, which has its own number of steps."""

    @abstractmethod
    def _recognise(self, frames: Sequences) -> tuple[Familiarity, Units]:
        """Give the familiarity of the frames, and the last code of each sequence as a row."""

    @abstractmethod
    def _damage(self) -> Damage:
        """Put the witnesses' questions to the weights."""

"""A mac's shape and rule: what may be asked for, and the defaults."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from minicolumn.errors import ArgumentError, Option
from minicolumn.mac.kernels.sightings import WINNERS

RULES = ("reuse", "random")
MOST_UNITS = 65_536  # their weights take 512 MB
MOST_INPUTS = 65_535
MOST_STEPS = 1_000_000
_DEFAULTS = {
    "paired": {"modules": 100, "units": 40},
    "full": {"modules": 20, "units": 200, "inputs": 2048},
    "context": {"modules": WINNERS, "units": 1024},
}
_RANGES = {
    "modules": (2, 4096),
    "units": (2, MOST_UNITS // 2),
    "inputs": (1, MOST_INPUTS),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True)
class Settings:
    """Sizes are 0 and the wiring is empty until the first sequences show whether they are tokens or frames."""

    modules: int = 0
    units: int = 0
    inputs: int = 0
    wiring: str = ""
    rule: str = RULES[0]
    seed: int = 0
    counting: bool = False  # whether it counts sightings of tokens, as all do but those that 0.1.0 created

    @property
    def total(self) -> int:
        """The number of units in all modules."""
        return self.modules * self.units

    @property
    def sources(self) -> int:
        """The number of rows of weights: one for each unit, and in full wiring one for each input."""
        return self.total + (self.inputs if self.wiring == "full" else 0)

    @classmethod
    def asked(cls, **given: Any) -> "Settings":
        """Check what a user asked for. None stands for the default."""
        given = {name: value for name, value in given.items() if value is not None}
        for name, value in given.items():
            if name in _RANGES:
                low, high = _RANGES[name]
                if not isinstance(value, Integral) or not low <= int(value) <= high:
                    raise ArgumentError(
                        f"{name} must be a whole number from {low} to {high:,}, not {value!r}."
                    )
                given[name] = int(value)
            elif name not in ("wiring", "rule"):
                raise ArgumentError(
                    f"A mac has no setting {name!r}. It has {', '.join(_RANGES)}, wiring and rule."
                )
            elif value not in (choices := RULES if name == "rule" else tuple(_DEFAULTS)):
                raise ArgumentError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        settings = cls(**given)
        settings._check_size()
        only_frames = settings.inputs or settings.rule == "random"
        return settings.settled(tokens=False) if settings.wiring or only_frames else settings

    def settled(self, *, tokens: bool) -> "Settings":
        """Give the settings with every default filled in."""
        for_frames = "full" if self.inputs not in (0, self.modules) else "paired"
        wiring = self.wiring or ("context" if tokens else for_frames)
        sizes: dict[str, Any] = {
            name: getattr(self, name) or size for name, size in _DEFAULTS[wiring].items()
        }
        settings = replace(self, wiring=wiring, counting=wiring == "context", **sizes)
        settings._check_size()
        if wiring == "paired":
            if self.inputs not in (0, settings.modules):
                raise ArgumentError("Paired wiring has one input for each module. Set modules, not inputs.")
            return replace(settings, inputs=settings.modules)
        if wiring == "context" and (self.inputs or self.rule == "random"):
            raise ArgumentError("Context wiring draws its codes from tokens. Leave out inputs and rule.")
        if wiring == "context" and settings.modules < WINNERS:
            raise ArgumentError(f"A mac for tokens needs {WINNERS} modules or more, not {self.modules}.")
        return settings

    def require(self, mac_name: str, **wanted: int | str | None) -> None:
        """Raise unless these are the settings. None asks for nothing."""
        for name, value in wanted.items():
            own = getattr(self, name)
            if value is not None and own != value:
                shown = own if own or name == "seed" else "left to the default"
                raise ArgumentError(
                    f"The mac {mac_name!r} was created with {name} {shown}, not {value}. Leave out ",
                    Option(name),
                    ", or name a new mac with ",
                    Option("name"),
                    ".",
                )

    def _check_size(self) -> None:
        if self.total > MOST_UNITS:
            raise ArgumentError(
                f"{self.modules} modules of {self.units} units are {self.total:,} units, and a mac has at most "
                f"{MOST_UNITS:,}. Lower modules or units."
            )

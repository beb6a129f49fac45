"""How the samples of files with a high bit depth or many bands become a picture."""

import math
from dataclasses import dataclass

from scenesig.errors import UsageError


@dataclass(frozen=True)
class Reading:
    """Choices that hold for every file of a job.

    Attributes
    ----------
    bands
        One band to show as grey, or three as red, green and blue, counted from 1.
    value_range
        The sample values that become black and white, in files of more than 8 bits.
    """

    bands: tuple[int, ...] | None = None
    value_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.bands is not None:
            if len(self.bands) not in (1, 3) or any(b < 1 or b != int(b) for b in self.bands):
                raise UsageError(f"bands must be one or three numbers from 1, got {self.bands}")
            object.__setattr__(self, "bands", tuple(int(band) for band in self.bands))
        if self.value_range is not None:
            limits = tuple(float(limit) for limit in self.value_range)
            if len(limits) != 2 or not -math.inf < limits[0] < limits[1] < math.inf:
                raise UsageError(f"range must be LOW,HIGH with LOW below HIGH, got {limits}")
            object.__setattr__(self, "value_range", limits)

    def over(self, other: "Reading") -> "Reading":
        """Return these choices, with the other's for those that are not made."""
        return Reading(self.bands or other.bands, self.value_range or other.value_range)


AS_STORED = Reading()

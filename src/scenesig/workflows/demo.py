"""A small synthetic collection, drawn on the spot: open, closed, city and indoor scenes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from scenesig.errors import OutputError
from scenesig.files.atomic import clear_leftovers, replacing
from scenesig.files.paths import StrPath

__all__ = ["draw_collection"]

_SIDE = 256
_NOTICE = "These pictures are synthetic: scenesig demo drew them. The folder can be deleted.\n"


class _Canvas:
    """Drawing in fractions of the frame, with colours that vary from picture to picture."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.image = Image.new("RGB", (2 * _SIDE, 2 * _SIDE))
        self._pen = ImageDraw.Draw(self.image)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def near(self, colour: tuple[int, ...], spread: float = 15) -> tuple[int, ...]:
        varied = self.rng.normal(colour, spread / 3) + self.rng.normal(0, spread)
        return tuple(int(value) for value in varied.clip(0, 255))

    def polygon(self, colour: tuple[int, ...], *points: tuple[float, float]) -> None:
        self._pen.polygon([(x * 2 * _SIDE, y * 2 * _SIDE) for x, y in points], colour)

    def box(self, colour: tuple[int, ...], x: float, y: float, wide: float, high: float) -> None:
        self.polygon(colour, (x, y), (x + wide, y), (x + wide, y + high), (x, y + high))

    def blob(self, colour: tuple[int, ...], x: float, y: float, wide: float, high: float) -> None:
        self._pen.ellipse(
            [at * 2 * _SIDE for at in (x - wide, y - high, x + wide, y + high)], colour
        )

    def sky(self) -> None:
        top = np.array(self.near((95, 150, 215), 25))
        bottom = np.array(self.near((225, 225, 220)))
        for share in np.linspace(0, 1, 64):
            self.box(tuple(int(x) for x in top + share * (bottom - top)), 0, 0.7 * share, 1, 1)
        for _ in range(self.rng.integers(5)):
            size = self.between(0.05, 0.2)
            place = self.between(0, 1), self.between(0, 0.3)
            self.blob(self.near((235, 235, 240), 6), *place, size, size / 5)

    def trees(self, count: int, top: float, bottom: float) -> None:
        for _ in range(count):
            size = self.between(0.006, 0.04)
            place = (self.between(0, 1), self.between(top, bottom))
            self.blob(self.near((65, 110, 55), 28), *place, size, size * self.between(0.6, 1.4))


def _open_scene(canvas: _Canvas) -> None:
    canvas.sky()
    horizon = canvas.between(0.35, 0.65)
    heights = np.abs(np.cumsum(canvas.rng.normal(0, 0.012, 24)))
    ridge = zip(np.linspace(0, 1, 24), horizon - heights, strict=True)
    canvas.polygon(canvas.near((115, 130, 145)), (0, 1), *ridge, (1, 1))
    ground = [(55, 105, 150), (125, 150, 75), (200, 180, 125)][canvas.rng.integers(3)]
    for depth in np.linspace(0, 1, 30) ** 2:
        canvas.box(canvas.near(ground, 7), 0, horizon + depth * (1 - horizon), 1, 1)
    canvas.trees(int(canvas.rng.exponential(25)), 0.85, 1)


def _closed_scene(canvas: _Canvas) -> None:
    canvas.sky()
    top = canvas.between(-0.3, 0.3)
    canvas.box(canvas.near((40, 60, 35)), 0, top + 0.05, 1, 2)
    canvas.trees(600, top, 1)
    for _ in range(canvas.rng.integers(7)):
        x = canvas.between(0, 1)
        lean = canvas.between(-0.1, 0.1)
        wide = canvas.between(0.01, 0.04)
        trunk = (x, 1), (x + wide, 1), (x + lean + wide / 2, top), (x + lean, top)
        canvas.polygon(canvas.near((85, 62, 42)), *trunk)
    canvas.trees(300, top, 1)


def _city_scene(canvas: _Canvas) -> None:
    canvas.sky()
    x = -0.05
    while x < 1:
        wide = canvas.between(0.12, 0.32)
        top = canvas.between(0, 0.55)
        step = canvas.between(0.03, 0.06)
        glass = canvas.near((60, 75, 95), 25)
        canvas.box(canvas.near((160, 150, 140), 35), x, top, wide, 1)
        for left in np.arange(x + step / 3, x + wide - step * 0.7, step):
            for row in np.arange(top + step / 2, 0.9, 1.3 * step):
                canvas.box(canvas.near(glass, 9), float(left), float(row), step / 2, step * 0.7)
        x += wide + canvas.between(-0.02, 0.04)
    canvas.box(canvas.near((75, 75, 80)), 0, canvas.between(0.84, 0.95), 1, 1)
    canvas.trees(int(canvas.rng.exponential(30)), 0.78, 0.9)


def _indoor_scene(canvas: _Canvas) -> None:
    wall = canvas.near((205, 190, 165), 25)
    floor = canvas.between(0.6, 0.75)
    left = canvas.between(0.05, 0.3)
    right = canvas.between(0.7, 0.95)
    ceiling = 0.12
    canvas.box(canvas.near(wall, 18), 0, 0, 1, 1)
    canvas.polygon(canvas.near((230, 228, 220)), (0, 0), (1, 0), (right, ceiling), (left, ceiling))
    canvas.box(wall, left, ceiling, right - left, floor - ceiling)
    canvas.polygon(canvas.near((135, 95, 60)), (0, 1), (left, floor), (right, floor), (1, 1))
    for _ in range(canvas.rng.integers(1, 4)):
        x = canvas.between(left, right - 0.2)
        y = canvas.between(0.18, 0.35)
        size = 0.17
        canvas.box(canvas.near((80, 60, 45)), x, y, size, size)
        canvas.box(canvas.near((150, 175, 200), 45), x + 0.01, y + 0.01, size - 0.02, size - 0.02)
    for _ in range(canvas.rng.integers(2, 5)):
        x = canvas.between(0, 0.8)
        y = canvas.between(0.55, 0.78)
        wood = canvas.near((115, 75, 65), 35)
        wide = canvas.between(0.15, 0.35)
        canvas.box(wood, x, y, wide, canvas.between(0.03, 0.14))
        for leg in (x, x + wide - 0.015):
            canvas.box(wood, leg, y, 0.015, 0.18)


SCENES: dict[str, Callable[[_Canvas], None]] = {
    "city": _city_scene,
    "closed": _closed_scene,
    "indoor": _indoor_scene,
    "open": _open_scene,
}


def draw_scene(category: str, seed: int) -> Image.Image:
    """Draw one synthetic picture of a category in `SCENES`."""
    canvas = _Canvas(np.random.default_rng([seed, list(SCENES).index(category)]))
    SCENES[category](canvas)
    blur = ImageFilter.GaussianBlur(canvas.between(0.2, 0.7))
    pixels = np.asarray(canvas.image.reduce(2).filter(blur))
    grain = canvas.rng.normal(0, 3, (_SIDE, _SIDE, 1))
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


def draw_collection(folder: StrPath, examples: int = 20, photos: int = 30) -> tuple[Path, Path]:
    """Draw so many of each category, and return the folders of the examples and of the photos."""
    root = Path(folder)
    notice = root / "SYNTHETIC.txt"
    try:
        root.mkdir(parents=True, exist_ok=True)
        if not notice.exists() and any(root.iterdir()):
            raise OutputError(f"{root} holds other files; name a new folder")
        notice.write_text(_NOTICE)
        for category in SCENES:
            for seed in range(examples + photos):
                place = root / "examples" / category if seed < examples else root / "photos"
                place.mkdir(parents=True, exist_ok=True)
                clear_leftovers(place)
                if not (path := place / f"{category}-{seed:02}.jpg").exists():
                    with replacing(path) as temporary:
                        draw_scene(category, seed).save(temporary, quality=88)
    except OSError as error:
        raise OutputError(f"cannot write in {root}: {error.strerror}") from error
    return root / "examples", root / "photos"

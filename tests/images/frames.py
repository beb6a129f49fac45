"""The frames that a print, a scan or a screenshot puts around a photo."""

from PIL import Image, ImageOps

FRAMES = {
    "print": lambda x: ImageOps.expand(x, 15, (240, 232, 215)),
    "instant print": lambda x: ImageOps.expand(x, (12, 12, 12, 60), "white"),
    "askew": lambda x: ImageOps.expand(x, 20, "white").rotate(1, Image.BILINEAR, fillcolor="white"),
    "bars": lambda x: ImageOps.expand(x, (0, 40), "black"),
    "grey mount": lambda x: ImageOps.expand(x, 30, (90, 90, 90)),
    "scanner's corner": lambda x: ImageOps.expand(x, (0, 0, 60, 80), "white"),
    "print on a dark lid": lambda x: ImageOps.expand(ImageOps.expand(x, 15, "white"), 20),
}

"""Ways in which examples differ from an archive, or photos lie in it."""

from PIL import Image, ImageDraw, ImageFont


def grey(image: Image.Image) -> Image.Image:
    return image.convert("L")


def dark(image: Image.Image) -> Image.Image:
    return image.point(lambda value: 0.3 * value)


def sideways(image: Image.Image) -> Image.Image:
    return image.transpose(Image.Transpose.ROTATE_90)


def watermarked(image: Image.Image) -> Image.Image:
    """Slanting rows of faint white text, as on a picture agency's preview."""
    side = max(image.size)
    mask = Image.new("L", (2 * side, 2 * side))
    text = "\n".join(["stock photo    " * 6] * 12)
    font = ImageFont.load_default(side // 14)
    ImageDraw.Draw(mask).multiline_text((0, 0), text, 110, font, spacing=side // 6)
    left = top = side // 2
    box = left, top, left + image.width, top + image.height
    marked = image.convert("RGB")
    marked.paste("white", mask=mask.rotate(25, Image.Resampling.BICUBIC).crop(box))
    return marked

"""Finding image files, and decoding them to upright sRGB pixels."""

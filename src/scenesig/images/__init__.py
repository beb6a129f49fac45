"""Finding image files, decoding them, and reading lists of examples."""

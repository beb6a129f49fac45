"""The model: what to measure, a head, the one way to train it, and its file."""

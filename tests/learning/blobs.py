"""Made-up features, in one cloud for each category."""

import numpy as np

from scenesig.learning.blocks import Block
from scenesig.learning.training_set import TrainingSet

PLAIN = [Block([""] * 12)]


def blobs(sizes, seed=0, gap=1.0, width=12):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = gap * np.random.default_rng(99).normal(size=(len(sizes), width))
    noise = np.random.default_rng(seed).normal(size=(len(labels), width))
    return (centres[labels] + noise).astype("f4"), labels


def training_set(features, labels):
    return TrainingSet(features, labels, np.arange(len(labels)))

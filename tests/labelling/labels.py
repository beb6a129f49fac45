"""The label that a photo should have, and those that were saved."""

import os
from pathlib import Path

from scenesig.labels.examples import read_examples


def kind(name):
    return Path(name).name.split("-")[0]


def saved(table):
    return {os.path.basename(path): x for path, x in read_examples(table).labels.items()}

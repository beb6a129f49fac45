"""Outside data, which lies beside the repository and is not part of it, and pretrained weights."""

from pathlib import Path

import pytest

from scenesig.descriptors import as_descriptor
from scenesig.descriptors.spec import DEFAULT

SHARED = Path(__file__).resolve().parents[2] / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the outside data in ../shared, which is not ours to ship"
)

DEFAULT_TITLE = as_descriptor(DEFAULT).title()
HAS_MOBILENET = "mobilenet" in DEFAULT_TITLE
needs_mobilenet = pytest.mark.skipif(
    not HAS_MOBILENET, reason="needs the weights of mobilenet, which cannot be fetched"
)

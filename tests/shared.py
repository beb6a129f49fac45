"""Outside data, which lies beside the repository and is not part of it, and pretrained weights."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the outside data in ../shared, which is not ours to ship"
)
needs_weights = pytest.mark.needs_weights


def skip_without_weights():
    pytest.skip("needs the weights of the default descriptor, which cannot be fetched")

import pytest

from scenesig.workflows.demo import draw_collection


@pytest.fixture(scope="session")
def large_folder(tmp_path_factory):
    """Sixty different scenes of each of four categories. Only to be read."""
    return draw_collection(tmp_path_factory.mktemp("large"), examples=0, photos=60)[1]

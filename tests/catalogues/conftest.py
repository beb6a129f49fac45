import pytest

from tests.images.forms import PHOTO


@pytest.fixture
def photo(tmp_path):
    PHOTO.save(tmp_path / "photo.jpg")
    return tmp_path / "photo.jpg"

import pytest

from support.discovering import Discoverer


@pytest.fixture(scope="session")
def discover():
    discoverer = Discoverer()
    yield discoverer
    discoverer.close()

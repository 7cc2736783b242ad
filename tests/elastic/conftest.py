import pytest

from gpuacs.backends import cpu


@pytest.fixture(scope="session", autouse=True)
def engines():
    """In place of the core's builds, which few of these tests need."""
    cpu.prepare(None, "elastic")

import pytest

from embedded import embed  # noqa: F401
from operators import Operator


@pytest.fixture
def operator(api):
    return Operator(api)

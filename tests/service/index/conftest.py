import contextlib

import pytest

from tests.support.remote import Provider


@pytest.fixture
def provider():
    with contextlib.closing(Provider()) as provider:
        yield provider

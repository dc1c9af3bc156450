import pytest

from backstory import Client


@pytest.fixture
def caller(api):
    return api("chat")


@pytest.fixture
def app(caller):
    with Client(caller.url, caller.token) as app:
        yield app


@pytest.fixture
def alice(app):
    return app.for_user("alice")


@pytest.fixture
def bob(app):
    return app.for_user("bob")

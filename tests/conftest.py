"""Fixtures on real servers. Tests share one stack, and keep apart by corpus."""

import contextlib
import uuid

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.support import waiting
from tests.support.deployment import Deployment
from tests.support.installation import ALL_ROLES
from tests.support.stack import Stack
from tests.support.timing import PATIENT

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.load_profile("quick")
# Hypothesis also draws on the constants of whichever modules are loaded, so its examples would depend on test order.
providers._get_local_constants = providers.Constants

LOG_TAIL_CHARS = 6000


@pytest.fixture(scope="session", autouse=True)
def scratch_home(tmp_path_factory):
    """Looking up a folder's project leaves notes, which must not land in the developer's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKSTORY_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def stack():
    """One `backstory up` for the whole run. Leave it running; `deployment` and `new_stack` are for breaking."""
    with contextlib.closing(Stack()) as stack:
        stack.env |= PATIENT
        yield stack.start()


@pytest.fixture
def corpus():
    return f"corpus-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def api(stack, corpus):
    """Makes callers of the shared stack: by default Ana, with every project and role in this test's corpus."""
    with contextlib.ExitStack() as callers:

        def new_caller(principal="ana", projects=("*",), roles=ALL_ROLES, corpus=corpus):
            caller = stack.api(principal, projects, roles, corpus)
            callers.callback(caller.http.close)
            return caller

        yield new_caller


@pytest.fixture
def deployment(stack, corpus):
    """A fresh database and Redis, with no role started yet."""
    with contextlib.closing(Deployment(stack, corpus)) as deployment:
        yield deployment


@pytest.fixture
def new_stack():
    """A stack of the test's own, not started yet."""
    with contextlib.closing(Stack()) as stack:
        yield stack


@pytest.fixture
def wait_until():
    return waiting.wait_until


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Show the servers' warnings and errors beside a failure."""
    report = yield
    if report.failed and call.when == "call":
        for name in ("stack", "deployment", "new_stack", "old_home"):
            if servers := item.funcargs.get(name):
                lines = [line for line in servers.logs().splitlines() if '"level":"info"' not in line]
                report.sections.append((f"logs of {name}", "\n".join(lines)[-LOG_TAIL_CHARS:]))
    return report

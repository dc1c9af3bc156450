import json
from pathlib import Path

import pytest

from service.foundation.settings import SettingsSchema
from tests.support.installation import BACKSTORY, answers, family
from workers.supervisor import is_alive


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()

    assert [name for name in SettingsSchema().fields if f"`{name.upper()}`" not in page] == []


def test_migrations_that_start_together_all_succeed(deployment):
    processes = [deployment.spawn([BACKSTORY, "migrate"]) for _ in range(3)]

    assert [process.wait(60) for process in processes] == [0, 0, 0]
    assert deployment.sql("SELECT count(*) FROM catalog") == [(1,)]


def test_a_role_refuses_a_database_without_the_extension(deployment):
    result = deployment.run("api", env={"BACKSTORY_CATALOG": deployment.new_database(vector=False)})

    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "CREATE EXTENSION vector" in line


@pytest.mark.parametrize(
    ("command", "env", "named"),
    [
        (["api"], {"BACKSTORY_TOKENS": None}, "BACKSTORY_TOKENS"),
        (["beat"], {"BACKSTORY_BROKER": "amqp://queue"}, "BACKSTORY_BROKER"),
        (["worker"], {"BACKSTORY_APPROVER": "missing:approve"}, "BACKSTORY_APPROVER"),
        (["migrate"], {"BACKSTORY_CATALOG": "nowhere"}, "no Postgres is running in"),
        (["flower"], {"BACKSTORY_TOKENS": None}, "BACKSTORY_FLOWER_PASSWORD"),
        (["worker", "--queues", "flush,embed"], {}, "ingest, flush, promotion, embedding, maintenance"),
    ],
)
def test_a_role_names_what_it_lacks(deployment, command, env, named):
    result = deployment.run(*command, env=env)

    assert result.returncode != 0
    assert named in result.stderr.splitlines()[-1]


def test_another_catalog_borrows_nothing_from_the_local_stack(stack, deployment):
    result = stack.run("beat", env={"BACKSTORY_CATALOG": deployment.catalog_url})

    assert "BACKSTORY_BROKER must be set" in result.stderr


def test_roles_start_during_an_outage_and_work_after_it(deployment, wait_until):
    with deployment.catalog_outage():
        assert deployment.run("migrate").returncode == 1
        worker = deployment.start("worker", "--queues", "ingest,embedding")
        deployment.start("api")
        assert answers(f"{deployment.url}/healthz").status_code == 503

    caller = deployment.api()
    wait_until(lambda: caller.ingest("s1", ["Stored once Postgres was back."])["state"] == "committed")
    caller.settle()
    assert caller.search("Postgres")["mode"] == "hybrid"

    pools = family(worker)
    deployment.stop("worker")
    assert worker.returncode == 0
    assert not any(map(is_alive, pools))


def test_tokens_are_created_listed_and_revoked(stack, corpus):
    created = stack.run("token", "create", "--principal", "ben", "--corpus", corpus, "--project", "api")
    (token,) = created.stdout.splitlines()
    caller = stack.api()
    caller.http.headers["Authorization"] = f"Bearer {token}"
    assert caller.get("/v2/whoami").json()["roles"] == ["read", "write"]

    listing = stack.run("token", "list", "--json").stdout
    (listed,) = [grant for grant in json.loads(listing)["tokens"] if grant["corpus"] == corpus]
    assert token not in listing
    assert stack.run("token", "revoke", listed["id"]).returncode == 0

    assert caller.get("/v2/whoami").status_code == 401

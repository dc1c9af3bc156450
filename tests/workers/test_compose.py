"""Runs what compose.yaml tells each container to run, as local processes. Only addresses and paths are replaced."""

import os
import re
import subprocess
from pathlib import Path

import httpx
import yaml

from service.jobs.queues import Queue
from tests.support.caller import Caller
from tests.support.installation import BACKSTORY, free_port

COMPOSE = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_text())
SERVICES = COMPOSE["services"]
OURS = {name: service for name, service in SERVICES.items() if "build" in service}


class Containers:
    def __init__(self, deployment):
        self.deployment = deployment
        self.flower_port = free_port()
        self.catalog_url = deployment.new_database(vector=False)
        deployment.env = {"PATH": f"{Path(BACKSTORY).parent}{os.pathsep}{os.environ['PATH']}"}

    def localise(self, name, text):
        """A service sees a volume only if it mounts it; any other path is its own, and doesn't exist."""
        mounted = {target: volume for volume, target in (mount.split(":") for mount in OURS[name].get("volumes", []))}
        for volume in mounted.values():
            (self.deployment.folder / volume).mkdir(exist_ok=True)
        replacements = {
            r"/data/\w+": lambda path: str(self.deployment.folder / mounted.get(path, f"unmounted{path}")),
            r"/tmp/heartbeat": lambda _: str(self.deployment.folder / f"heartbeat-{name}"),
            r"postgresql://.*@postgres:5432/backstory": lambda _: self.catalog_url,
            r"redis://.*@redis:6379/0": lambda _: self.deployment.broker_url,
            r"0\.0\.0\.0": lambda _: "127.0.0.1",
            r"8790": lambda _: str(self.deployment.port),
            r"5555": lambda _: str(self.flower_port),
        }

        def replace(match):
            return next(new(match[0]) for old, new in replacements.items() if re.fullmatch(old, match[0]))

        return re.sub("|".join(replacements), replace, text)

    def environment(self, name):
        return {variable: self.localise(name, value) for variable, value in OURS[name]["environment"].items()}

    def start(self, name):
        return self.deployment.spawn(
            [self.localise(name, word) for word in OURS[name]["command"]], self.environment(name)
        )

    def is_healthy(self, name):
        form, *command = (self.localise(name, word) for word in OURS[name]["healthcheck"]["test"])
        environment = self.deployment.environment(self.environment(name))
        return subprocess.run(command, shell=form == "CMD-SHELL", env=environment, capture_output=True).returncode == 0


def test_only_loopback_ports_are_published_and_none_of_the_stores():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}

    assert set(published) == {"api", "flower"}
    assert all(port.startswith("127.0.0.1:") for ports in published.values() for port in ports)
    assert SERVICES["postgres"]["networks"] == SERVICES["redis"]["networks"] == ["stores"]
    assert COMPOSE["networks"]["stores"]["internal"]
    assert COMPOSE["networks"]["stores"]["driver_opts"] == {"com.docker.network.bridge.inhibit_ipv4": "true"}


def test_the_services_ingest_search_and_flush(deployment, wait_until):
    containers = Containers(deployment)
    deployment.catalog_url = containers.catalog_url
    deployment.sql(COMPOSE["configs"]["vector-extension"]["content"])
    for _ in range(2):  # every `docker compose up` runs it
        migrate = containers.start("migrate")
        assert migrate.wait(60) == 0, migrate.log.read_text()
    (token,) = (deployment.folder / "tokens" / "first-token").read_text().split()
    assert token not in deployment.logs()

    names = [name for name in OURS if name != "migrate"]
    assert not any(map(containers.is_healthy, names))
    processes = {name: containers.start(name) for name in names}
    for name, process in processes.items():
        # A check may start an interpreter, so asking without a pause would take a core from the services as they start.
        deployment.wait_for(process, lambda name=name: containers.is_healthy(name), interval=0.5)

    caller = Caller(deployment.url, token, "team", "admin")
    with caller.http:
        caller.ingest("s1", ["We moved the canary-egret queue to Postgres."])
        flushed = caller.job(
            "POST", "/v2/sessions/flush", session_id="s1", project_id="api", episodes=[{"content": "Egrets wade."}]
        )
        caller.settle()
        found = caller.search("where did the queue move")
    assert len(flushed["stored"]) == 1
    assert (found["mode"], found["results"][0]["session_uid"]) == ("hybrid", "s1")

    check_flower(containers, wait_until)
    for process in processes.values():
        process.terminate()
    assert {name: process.wait(30) for name, process in processes.items()} == dict.fromkeys(names, 0)


def check_flower(containers, wait_until):
    password = (containers.deployment.folder / "tokens" / "flower-password").read_text().strip()
    with httpx.Client(base_url=f"http://127.0.0.1:{containers.flower_port}", trust_env=False) as flower:
        assert [flower.get(path).status_code for path in ("/", "/api/tasks", "/metrics")] == [401, 401, 404]
        flower.auth = ("backstory", password)

        def pools():
            return {name.partition("-")[0] for name in flower.get("/api/workers?refresh=1").json()}

        wait_until(lambda: pools() == set(Queue))
        assert flower.post("/api/task/send-task/ingest.sweep").status_code == 403
        assert "egret" not in flower.get("/api/tasks").text.lower()

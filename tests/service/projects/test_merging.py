import psycopg
import pytest

from service.projects import merging
from tests.support.answers import contents, flush, previews, refusal, remember
from tests.support.work import Work

WRITER = ("read", "write")


def merge(caller, old="old", new="api"):
    return caller.job("POST", f"/v2/projects/{old}/merge", into=new)


def projects_of(caller):
    listed = caller.get("/v2/projects").json()["projects"]
    return {each["project_id"]: (each["sessions"], each["private_sessions"], each["memories"]) for each in listed}


def brief(caller, project="api"):
    return caller.post("/v2/brief", project_id=project).json()["text"]


def test_everything_moves_and_a_private_session_stays_private(api, wait_until):
    ana, ben = api(), api("ben", roles=WRITER)
    ana.ingest("shared", ["We chose herons"], "old")
    ben.ingest("private", ["Secret storks"], "old", visibility="private")
    flush(ben, "private", project_id="old", working_memory={"goal": "Count the storks"})
    flush(ana, "shared", working_memory={"goal": "An earlier goal"})
    flush(ana, "shared", "Retry on 409.", project_id="old", working_memory={"goal": "Feed the herons"})
    uid = remember(ana, "Use pnpm.", "project:old")
    remember(ana, "Use pnpm.")
    proposal = ana.job("POST", "/v2/promotions", from_scope="project:old", to_scope="org", items=[{"uid": uid}])

    assert merge(ana) == {"project_id": "api", "sessions": 1, "memories": 2}
    ana.settle()
    teammate = api("cy", ["api"])
    assert previews(teammate.search("herons storks")) == ["We chose herons"]
    assert previews(ben.search('"storks"', projects=["api"])) == ["Secret storks"]
    assert "Feed the herons" in brief(ana) and "storks" not in brief(ana) and "Count the storks" in brief(ben)
    assert teammate.post("/v2/memories/search", query="retry on 409").json()["results"]
    assert teammate.get(f"/v2/promotions/{proposal['promotion_id']}").json()["from_scope"] == "project:api"
    ana.job("POST", "/v2/maintenance", scope="project:api")
    assert contents(teammate, scope="project:api") == ["Retry on 409.", "Use pnpm."]
    assert (projects_of(ana), projects_of(ben)) == ({"api": (1, 0, 2)}, {"api": (2, 1, 2)})


def test_the_old_id_stands_for_the_new_and_widens_no_token(api):
    ana, outsider = api(), api("ben", ["old"])
    ana.ingest("s1", ["One"], "old")
    ana.job("PATCH", "/v2/projects/old", visibility="private")
    ana.job("PATCH", "/v2/projects/next", visibility="project")
    merge(ana, "old", "next")
    merge(ana, "next", "api")
    assert ana.ingest("s1", ["One", "Two"], "old")["durable_through"] == 2
    ana.ingest("s2", ["Herons"], "old")
    flush(ana, "s3", "Retry on 409.", project_id="next")
    remember(ana, "Use pnpm.", "project:old")
    ana.settle()
    assert projects_of(ana) == {"api": (3, 1, 2)}
    assert "Use pnpm." in brief(ana, "old") and previews(ana.search("herons", projects=["old"]))[0] == "Herons"
    whoami = ana.get("/v2/whoami").json()
    assert (whoami["merged_projects"], whoami["sharing"]) == ({"old": "api", "next": "api"}, {"api": "private"})
    assert "was merged into 'api'" in outsider.ingest("s4", ["Hi"], "old")["error"]["detail"]
    assert previews(outsider.search("herons")) == []
    assert refusal(ana.post("/v2/projects/api/merge", into="old")) == "invalid_request"
    assert refusal(ana.http.delete("/v2/projects/old")) == "invalid_request"


def test_a_writer_merges_only_what_is_theirs_and_only_for_themselves(api):
    ana, ben = api(roles=WRITER), api("ben", roles=WRITER)
    ana.ingest("a", ["Mine"], "old")
    ben.ingest("b", ["His"], "old", visibility="private")
    assert refusal(ben.post("/v2/projects/old/merge", into="api")) == "forbidden_scope"
    assert refusal(api(projects=["old"]).post("/v2/projects/old/merge", into="api")) == "forbidden_scope"
    assert refusal(ana.post("/v2/projects/misspelt/merge", into="api")) == "not_found"
    merge(ana)
    ben.ingest("c", ["His too"], "old", visibility="private")
    assert (projects_of(ana), projects_of(ben)) == ({"api": (1, 0, 0)}, {"api": (1, 0, 0), "old": (2, 2, 0)})


@pytest.mark.parametrize("principal", ["", "ana"])
def test_what_is_stored_under_the_old_id_after_the_merge_follows(api, stack, corpus, wait_until, principal):
    def stragglers():
        return [row for row in stack.sql(merging._WITH_STRAGGLERS) if row[0] == corpus]

    ana = api()
    flush(ana, "late", "Retry on 409.", project_id="old", working_memory={"goal": "Ship"})
    stack.sql("INSERT INTO merged_projects VALUES (%s, %s, 'old', 'api')", [corpus, principal])
    wait_until(lambda: not stragglers())
    assert projects_of(ana) == {"api": (1, 0, 1)}


def test_what_people_did_to_a_projects_lessons_outlasts_its_merging(api, stack, corpus, wait_until):
    ana = api()
    for day in range(3):
        Work(f"Task {day}.", day).ran("make test").ran("make lint").send(ana, f"s{day}", project="old")
    Work("I prefer small commits over large ones.").send(ana, "doubtful", project="old")
    for number in range(merging.SESSIONS_AT_ONCE):
        ana.ingest(f"filler-{number}", ["Hello."], "old")
    ana.settle()
    learned = ana.get("/v2/memories", status="all").json()["memories"]
    rule, lint, test = (each["uid"] for each in sorted(learned, key=lambda each: each["content"]))
    ana.job("DELETE", f"/v2/memories/{lint}")
    ana.job("PATCH", f"/v2/memories/{rule}", status="active")
    ana.job("PATCH", f"/v2/memories/{test}", pinned=True)

    # The merge is held up after its first batch of sessions, until learning has had its chance to act on that.
    with psycopg.connect(stack.catalog_url) as holder:
        holder.execute("SELECT FROM sessions WHERE corpus = %s ORDER BY id DESC LIMIT 1 FOR SHARE", [corpus])
        ana.post("/v2/projects/old/merge", into="api").raise_for_status()
        wait_until(lambda: "api" in projects_of(ana))
        untried = "SELECT 1 FROM jobs WHERE corpus = %s AND queue = 'ingest' AND finished_at IS NULL AND error IS NULL"
        wait_until(lambda: not stack.sql(untried, [corpus]))
    ana.settle()
    merged = ana.get("/v2/memories", scope="project:api").json()["memories"]
    assert {each["uid"]: each["pinned"] for each in merged} == {rule: False, test: True}

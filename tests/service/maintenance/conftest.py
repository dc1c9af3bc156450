import pytest

SCOPE = "project:api"


class Keeper:
    """A caller, with short ways to fill and maintain one project's scope."""

    def __init__(self, api):
        self.api = api

    def flush(self, session, *episodes, **fields):
        """Episodes may be plain texts. Returns the uids of those that were stored."""
        episodes = [{"content": episode} if isinstance(episode, str) else episode for episode in episodes]
        body = {"session_id": session, "project_id": "api", "episodes": episodes, **fields}
        return self.api.job("POST", "/v2/sessions/flush", **body)["stored"]

    def run(self, **options):
        return self.api.job("POST", "/v2/maintenance", **{"scope": SCOPE, **options})

    def undo(self, run):
        return self.api.job("POST", f"/v2/maintenance/{run['run_id']}/undo")

    def reread(self, run):
        return self.api.get(f"/v2/maintenance/{run['run_id']}").json()

    def memory(self, uid):
        return self.api.get(f"/v2/memories/{uid}").json()

    def memories(self, **query):
        return self.api.get("/v2/memories", **{"scope": SCOPE, "limit": 500, **query}).json()["memories"]

    def live(self):
        return sorted(memory["content"] for memory in self.memories())

    def abstractions(self, **query):
        return [memory for memory in self.memories(**query) if memory["level"]]

    def edges(self, uid, kind):
        return sorted(edge["target"] for edge in self.memory(uid)["edges"] if edge["type"] == kind)

    def recalled(self, query):
        results = self.api.post("/v2/memories/search", query=query, project_id="api", limit=50).json()["results"]
        return [result["content"] for result in results]

    def snapshot(self):
        """Everything that a caller can see of the scope's memories, apart from what the clock changes."""
        memories = [self.memory(memory["uid"]) for memory in self.memories(status="all")]
        return [{**memory, "effective_confidence": None} for memory in memories]

    def patch(self, uid, **changes):
        return self.api.job("PATCH", f"/v2/memories/{uid}", **changes)

    def promote(self, uid):
        """To the organisation. Returns the copy's uid."""
        proposal = self.api.job("POST", "/v2/promotions", from_scope=SCOPE, to_scope="org", items=[{"uid": uid}])
        return self.api.job("POST", f"/v2/promotions/{proposal['promotion_id']}/approve")["copies"][0]


@pytest.fixture
def keeper_for():
    return Keeper


@pytest.fixture
def keeper(api):
    return Keeper(api())

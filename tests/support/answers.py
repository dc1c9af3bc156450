"""Short ways to read answers."""


def previews(answer):
    return [hit["preview"] for hit in answer["results"]]


def refusal(answer):
    """The class of a refusal, from a response or from its body."""
    body = answer if isinstance(answer, dict) else answer.json()
    assert body["state"] == "rejected", body
    return body["error"]["class"]


def contents(caller, **query):
    return sorted(memory["content"] for memory in caller.get("/v2/memories", **query).json()["memories"])


def remember(caller, content, scope="project:api", **fields):
    return caller.job("POST", "/v2/memories", content=content, scope=scope, **fields)["uid"]


def propose(caller, uid):
    return caller.job("POST", "/v2/promotions", from_scope="project:api", to_scope="org", items=[{"uid": uid}])


def flush(caller, session_id, *episodes, project_id="api", **fields):
    episodes = [{"content": episode} if isinstance(episode, str) else episode for episode in episodes]
    body = {"session_id": session_id, "project_id": project_id, "episodes": episodes, **fields}
    return caller.job("POST", "/v2/sessions/flush", **body)


def tables_holding(installation, text):
    tables = installation.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return [
        table
        for (table,) in tables
        if installation.sql(f"SELECT 1 FROM {table} whole WHERE strpos(whole::text, %s) > 0 LIMIT 1", [text])
    ]

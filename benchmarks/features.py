"""Times each route and command in a corpus of the usual size, and in one with ten times as much of everything.

Ten times the sessions, memories and promotions, and a longest session ten times as long. The vectors are left out:
`search_scale` and `embedding` cover those.
"""

import random
import statistics
import tempfile
from collections.abc import Callable
from itertools import islice

from backstory import Client
from benchmarks.harness import milliseconds, scratch_stack, sentence
from benchmarks.learning import NO_SCRIPT, coding_session
from tests.support.caller import Caller
from tests.support.stack import Stack

SESSIONS, LONGEST_SESSION, MEMORIES, PROMOTIONS = 100, 1000, 1000, 10
QUERY = sentence(random.Random(1), 6)
CHANGED = "src/part7.py"
Timed = dict[str, Callable[[int], object]]


def fill(caller: Caller, scale: int) -> None:
    rng = random.Random(scale)
    caller.pause_embedding()
    for number in range(SESSIONS * scale):
        coding_session(number).send(caller, f"s{number}")
        caller.ingest(f"s{number}", [sentence(rng, 30) for _ in range(20)], start=100)
    for name in ("long", "doomed"):
        for start in range(1, LONGEST_SESSION * scale, 500):
            caller.ingest(name, [sentence(rng, 30) for _ in range(500)], start=start)
    for number in range(MEMORIES * scale // 100):
        episodes = [{"content": sentence(rng, 12)} for _ in range(100)]
        caller.job("POST", "/v2/sessions/flush", session_id=f"s{number}", project_id="api", episodes=episodes)
    caller.wait_for_queue("ingest")


def routes(client: Client, caller: Caller, scale: int) -> Timed:
    client.maintain("project:api")
    stated = (memory["uid"] for memory in client.memories("project:api") if memory["origin"] == "stated")
    uids = list(islice(stated, PROMOTIONS * scale + 20))
    proposals = [client.propose_promotion([uid], "org")["promotion_id"] for uid in uids[20:]]
    middle = LONGEST_SESSION * scale // 2
    cited = {"session_uid": "long", "source_generation": "g1", "first_sequence": middle, "last_sequence": middle}
    user, headers = client.for_user("alice"), {"Accept": "application/json, text/event-stream"}

    def over_mcp(tool: str, **arguments: object) -> Callable[[int], object]:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}

        def ask(_: int) -> None:
            assert not caller.http.post("/mcp", json=call, headers=headers).json()["result"].get("isError")

        return ask

    reads = ["/healthz", "/v2/whoami", "/v2/status", "/metrics", "/v2/jobs", "/v2/memories", "/v2/promotions"]
    reads += ["/v2/maintenance", "/v2/index/generations", "/v2/overview", "/v2/overview/activity"]
    return {
        **{f"GET {path}": lambda n, path=path: caller.get(path).raise_for_status() for path in reads},
        "search": lambda n: client.search(QUERY),
        "search, over MCP": over_mcp("search_sessions", query=QUERY),
        "list_sessions, over MCP": over_mcp("list_sessions", file=CHANGED),
        "why, over MCP": over_mcp("why", target=CHANGED, project="api"),
        "recall, over MCP": over_mcp("recall", query=QUERY, project="api"),
        "search by file": lambda n: client.search(QUERY, file=CHANGED),
        "session_list by file": lambda n: client.session_page(file=CHANGED),
        "why": lambda n: client.ask_why({"about": "file", "files": [{"paths": [CHANGED]}]}, "api"),
        "hint": lambda n: client.hint("api", "npm run build", NO_SCRIPT),
        "projects": lambda n: client.projects(),
        "unshare": lambda n: client.set_visibility(f"s{n}", "private"),
        "share": lambda n: client.set_visibility(f"s{n}", "project"),
        "add": lambda n: user.add([{"role": "user", "content": QUERY}], session_id="chat"),
        "context": lambda n: user.context(QUERY),
        "session_list": lambda n: client.session_page(),
        "session_get, longest": lambda n: client.session("long"),
        "session_records, longest": lambda n: list(client.records(cited, before=20, after=20)),
        "ingest one event, longest": lambda n: caller.ingest("long", ["more"], start=2 * middle + n + 1),
        "flush with derive, longest": lambda n: client.flush("long", "api", derive=True),
        "get a memory": lambda n: client.memory(uids[n]),
        "search memories": lambda n: client.recall(QUERY, "api"),
        "brief": lambda n: client.brief("api"),
        "remember": lambda n: client.remember(f"Fact {n}.", "project:api"),
        "pin": lambda n: client.update_memory(uids[n], pinned=True),
        "propose": lambda n: client.propose_promotion([uids[n]], "user"),
        "approve": lambda n: client.approve_promotion(proposals[n]),
        "revoke": lambda n: client.revoke_promotion(proposals[n]),
        "delete a memory": lambda n: client.delete_memory(uids[n]),
        "maintain, little to do": lambda n: client.maintain("project:api"),
        "erase a short session": lambda n: client.erase_session(f"s{SESSIONS * scale - 1 - n}"),
    }


def commands(stack: Stack, caller: Caller, folder: str) -> Timed:
    def run(*args: str) -> None:
        stack.run(*args, token=caller.token).check_returncode()

    lines = [("search", QUERY), ("sessions",), ("show", "long"), ("memories",), ("brief", "--project", "api")]
    lines += [("promotions",), ("status",), ("jobs",), ("index",), ("export", folder), ("projects",)]
    return {f"backstory {line[0]}": lambda n, line=line: run(*line) for line in lines}


def measure(stack: Stack, scale: int) -> dict[str, float]:
    caller = stack.api(corpus=f"times-{scale}")
    fill(caller, scale)
    with Client(stack.url, caller.token) as client, tempfile.TemporaryDirectory() as folder:
        times = {name: milliseconds(call, range(9)) for name, call in routes(client, caller, scale).items()}
        times |= {name: milliseconds(call, range(3)) for name, call in commands(stack, caller, folder).items()}
        times["erase the longest session"] = milliseconds(client.erase_session, ["doomed"])
    return {name: statistics.median(each) for name, each in times.items()}


if __name__ == "__main__":
    with scratch_stack() as running:
        usual, tenfold = measure(running, 1), measure(running, 10)
    print(f"{'Median ms':<32} {'usual':>9} {'tenfold':>9} {'ratio':>6}")
    for name, time in usual.items():
        print(f"{name:<32} {time:>9.1f} {tenfold[name]:>9.1f} {tenfold[name] / time:>6.1f}")

"""Has a released Backstory write a small home of made-up text, for `test_upgrade.py` to open under later code.

Run it in a checkout of the release, so that the server, the client and `tests.support` are all that release's:

    PYTHONPATH=. python <this file> <this folder>/homes/<commit>

It works in /home/ana, so that the paths in the home are made up too. That folder must not exist, and is removed after.
It takes about a minute, most of it waiting for the archive. A home is written once, and never edited.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from backstory.hooks.queue import Queue
from tests.support.answers import flush, remember
from tests.support.caller import Caller
from tests.support.stack import Stack
from tests.support.transcripts import line, tool_use, write
from tests.support.waiting import wait_until

USER_HOME = Path("/home/ana")
TRANSCRIPTS = USER_HOME / "transcripts"
SHOP, GARDEN = TRANSCRIPTS / "shop", TRANSCRIPTS / "garden"
QUERIES = ("integer cents", "tomato seedlings", "Lisbon", "warehouse", "pelican")


def user(text):
    return [line("user", text)]


def assistant(text):
    return [line("assistant", [{"type": "text", "text": text}])]


def bash(call_id, command, output, failed=False):
    call, result = tool_use("Bash", {"command": command}, output, call_id)
    result["message"]["content"][0]["is_error"] = failed
    return [call, result]


def claude_transcript(path, session, day, *steps, folder="shop", **fields):
    start = datetime(2026, 3, day, 9, tzinfo=UTC)
    common = {"sessionId": session, "cwd": str(USER_HOME / folder), "gitBranch": "main", **fields}
    lines = [entry for step in steps for entry in step]
    times = ((start + timedelta(minutes=minute)).isoformat() for minute in range(len(lines)))
    return write(path, *(entry | common | {"timestamp": time} for entry, time in zip(lines, times, strict=True)))


def write_coding_session():
    edit = {
        "file_path": "/home/ana/shop/billing/invoice.py",
        "old_string": "    total = round(price * quantity, 2)",
        "new_string": "    total_cents = price_cents * quantity",
    }
    new_file = {
        "file_path": "/home/ana/shop/tests/test_invoice.py",
        "content": "def test_total_is_exact():\n    assert total_cents(1999, 3) == 5997\n",
    }
    search = {"description": "Find the floats", "prompt": "List every place where a price is a float."}
    claude_transcript(
        SHOP / "rounding.jsonl",
        "rounding",
        2,
        user("Invoices are a cent off. Fix that. From now on, always run the linter before you commit."),
        tool_use("Task", search, "Only billing/invoice.py multiplies floats.", "t1"),
        assistant("Floats can't hold most prices exactly, so we will store money as integer cents."),
        tool_use("Edit", edit, "The file /home/ana/shop/billing/invoice.py has been updated.", "t2"),
        tool_use("Write", new_file, "File created successfully at: /home/ana/shop/tests/test_invoice.py", "t3"),
        bash("t4", "pytest tests", "Exit code 127\nbash: pytest: command not found", failed=True),
        bash("t5", "uv run pytest tests", "12 passed in 0.41s"),
        bash("t6", 'git commit -am "Store money as cents"', "[main 4be81c7] Store money as cents\n 2 files changed"),
        assistant("Totals are exact now. The tests pass, and the change is committed."),
    )
    claude_transcript(
        SHOP / "rounding" / "subagents" / "agent-a1.jsonl",
        "rounding",
        2,
        user("List every place where a price is a float."),
        tool_use("Grep", {"pattern": "float"}, "billing/invoice.py:41: price: float", "t1"),
        assistant("Only billing/invoice.py multiplies floats."),
        isSidechain=True,
        agentId="a1",
    )


def write_codex_session():
    def item(kind, **payload):
        return {"timestamp": "2026-03-04T09:00:00.000Z", "type": kind, "payload": payload}

    question, answer = "Why is the order list slow?", "It runs one query for each order. A join makes it one in all."
    write(
        SHOP / "rollout-2026-03-04T09-00-00-slow-orders.jsonl",
        item("session_meta", id="slow-orders", cwd="/home/ana/shop", originator="codex_cli_rs", source="cli"),
        item("response_item", type="message", role="user", content=[{"type": "input_text", "text": question}]),
        item("event_msg", type="user_message", message=question),
        item("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": answer}]),
        item("event_msg", type="agent_message", message=answer),
    )


def import_transcripts(stack):
    def run(*args):
        done = stack.run(*args)
        assert done.returncode == 0, done.stderr

    def write_shipping(answer):
        claude_transcript(SHOP / "shipping.jsonl", "shipping", 3, user("Who ships our parcels?"), assistant(answer))

    write_coding_session()
    write_codex_session()
    write_shipping("The pelican courier does, on Tuesdays.")
    claude_transcript(SHOP / "surprise.jsonl", "surprise", 5, user("Plan the party."), assistant("Hire a xylophonist."))
    run("import", SHOP, "--project", "shop")
    write_shipping("The albatross courier does, on Fridays.")
    run("import", SHOP, "--project", "shop")

    claude_transcript(
        GARDEN / "seedlings.jsonl",
        "seedlings",
        6,
        user("When do the tomato seedlings go outside? The sensor's login is DB_PASSWORD=made-up-4821"),
        assistant("After the last frost, in the middle of May."),
        folder="garden",
    )
    write(
        TRANSCRIPTS / "holiday.jsonl",
        {"session_id": "holiday", "role": "user", "content": "Book a train to Lisbon.", "timestamp": "2026-03-07"},
        {"role": "assistant", "content": "The night train leaves at nine."},
    )
    run("import", GARDEN, TRANSCRIPTS / "holiday.jsonl")


def ingest_and_erase(ana, ben):
    said = {"kind": "user_text", "text": "Count the warehouse stock every Monday.", "timestamp": "2026-03-08T09:00:00Z"}
    assert ben.ingest("stock", [said, {"kind": "unheard_of"}, "Start with aisle four."], "shop")["rejected"]
    ben.ingest("ben-alone", ["My bicycle needs a new chain."], None)
    ben.ingest("regretted", ["The accordion was a mistake."], "shop")
    flush(ana, "surprise", "The xylophonist arrives at eight.", project_id="shop")
    wait_until(lambda: all(is_sealed(caller) for caller in (ana, ben)), 120, 1)
    ana.job("DELETE", "/v2/sessions/surprise")


def is_sealed(caller):
    sources = [source for session in sessions_of(caller).values() for source in session["coverage"]]
    return all(source["archived"] == source["events"] for source in sources)


def make_memories(ana, ben):
    def maintain(scope):
        ana.job("POST", "/v2/maintenance", scope=scope)

    def propose(uid):
        proposal = {"from_scope": "project:shop", "to_scope": "org", "items": [{"uid": uid}]}
        return ana.job("POST", "/v2/promotions", **proposal)["promotion_id"]

    cents = {"content": "Amounts are integer cents.", "importance": 8, "pinned": True, "source": "the invoice fix"}
    doubtful = {"content": "The printer might be haunted.", "confidence": 0.3}
    cents_uid = flush(ana, "rounding", cents, project_id="shop", derive=True)["stored"][0]
    retry_uid = flush(ana, "shipping", "Retry the courier's API on 409.", doubtful, project_id="shop")["stored"][0]
    flush(ben, "stock", project_id="shop", working_memory={"goal": "Find the clipboard"})
    flush(ben, "stock", "Retry courier's API on 409", project_id="shop", working_memory={"goal": "Count aisle four"})
    timeout = remember(ana, "The checkout times out after 30 seconds.", "project:shop")
    remember(ana, "The checkout times out after 45 seconds.", "project:shop", supersedes=timeout)
    remember(ana, "Water the basil at dawn.", "project:/home/ana/garden")
    remember(ana, "I like short answers.", "user")
    remember(ben, "I like tables.", "user")
    remember(ana, "Releases go out on Thursdays.", "org")
    for scope in ("project:shop", "user", "org"):
        maintain(scope)
    ana.job("POST", f"/v2/promotions/{propose(cents_uid)}/approve", reason="It holds everywhere.")
    propose(retry_uid)
    return remember(ben, "Aisle four holds the umbrellas.", "project:shop")


@contextlib.contextmanager
def workers_frozen(stack):
    names = json.loads((stack.home / "logs" / "processes.json").read_text())
    parents = [psutil.Process(stack.pid(name)) for name in names if name.startswith(("worker", "beat"))]
    processes = [process for parent in parents for process in (parent, *parent.children(recursive=True))]
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


def queue_jobs(ben, memory_uid):
    """Return the ids of Ben's jobs. The batch leaves one more, which is the service's own."""
    ben.ingest("returns", ["Returned kettles go on the top shelf."], "shop")
    episodes = [{"content": "Refunds take three days."}]
    answers = [
        ben.post("/v2/sessions/flush", session_id="returns", project_id="shop", episodes=episodes),
        ben.post("/v2/memories", scope="user", content="I start work at seven."),
        ben.post("/v2/promotions", from_scope="project:shop", to_scope="org", items=[{"uid": memory_uid}]),
        ben.http.delete("/v2/sessions/regretted"),
    ]
    assert all(answer.json()["state"] == "queued" for answer in answers)
    return [answer.json()["job_id"] for answer in answers]


def leave_hook_requests(stack):
    late = claude_transcript(SHOP / "late.jsonl", "late", 9, user("Rename the coupon table."), assistant("Renamed."))
    payload = {"session_id": "from-a-host", "project_id": "shop", "episodes": [{"content": "Coupons last a month."}]}
    os.environ["BACKSTORY_HOME"] = str(stack.home)
    Queue("local").lock()  # held until this process ends, so that the hooks start no uploader
    stack.run("hook", input=json.dumps({"hook_event_name": "Stop", "session_id": "late", "transcript_path": str(late)}))
    stack.run("hook", input=json.dumps({"event": "SessionEnd", "payload": payload}))


def sessions_of(caller):
    listed = caller.sessions("tools/session_list", limit=50)["sessions"]
    uids = [session["session_uid"] for session in listed]
    return {uid: caller.sessions("tools/session_get", session_uid=uid) for uid in uids}


def note_answers(callers):
    """What the release answered: who saw what, and each thing as someone who saw it was shown it."""
    noted = {name: {} for name in ("people", "sessions", "records", "memories", "promotions", "runs", "hits")}
    for name, caller in callers.items():
        sessions = sessions_of(caller)
        memories = [memory["uid"] for memory in caller.get("/v2/memories", status="all").json()["memories"]]
        grant = caller.get("/v2/whoami").json()
        noted["people"][name] = {"token": caller.token, "grant": grant, "sessions": [*sessions], "memories": memories}
        for uid, details in sessions.items():
            noted["sessions"].setdefault(uid, {"asker": name, **details})
            for source in details["session"]["sources"]:
                citation = {"session_uid": uid, "source_generation": source["source_generation"]}
                citation |= {"first_sequence": 1, "last_sequence": source["durable_through"]}
                records = caller.sessions("tools/session_records", citation=citation)["records"]
                key = f"{uid}@{source['source_generation']}"
                noted["records"].setdefault(key, {"asker": name, "citation": citation, "records": records})
        for uid in memories:
            noted["memories"].setdefault(uid, {"asker": name, **caller.get(f"/v2/memories/{uid}").json()})
    ana = callers["ana"]
    for promotion in ana.get("/v2/promotions").json()["promotions"]:
        noted["promotions"][promotion["promotion_id"]] = promotion
    for run in ana.get("/v2/maintenance").json()["runs"]:
        noted["runs"][run["run_id"]] = ana.get(f"/v2/maintenance/{run['run_id']}").json()
    for query in QUERIES:
        hit = ana.search(f'"{query}"')["results"][0]
        noted["hits"][query] = {"citation": hit["citation"], "preview": hit["preview"]}
    return noted


def write_home(stack, target):
    local_token = json.loads((stack.home / "stack.json").read_text())["token"]
    callers = {
        "ana": Caller(stack.url, local_token, "local", "ana"),
        "ben": stack.api("ben", roles=("read", "write")),
        "dashboard": stack.api("dashboard", projects=("shop",), roles=("read",)),
        "stranger": stack.api("ana", corpus="elsewhere"),
    }
    ana, ben = callers["ana"], callers["ben"]
    import_transcripts(stack)
    ingest_and_erase(ana, ben)
    newest_memory = make_memories(ana, ben)
    ana.settle()
    target.mkdir()
    with workers_frozen(stack):
        answers = {"queued_jobs": queue_jobs(ben, newest_memory), **note_answers(callers)}
        dump = [stack.programs / "pg_dump", "--format=custom", "--file", target / "catalog.dump", stack.catalog_url]
        subprocess.run(dump, check=True)
        shutil.copytree(stack.home / "objects", target / "home" / "objects")
    stack.stop()
    leave_hook_requests(stack)
    shutil.copytree(stack.home / "capture", target / "home" / "capture", ignore=shutil.ignore_patterns("*.lock"))
    for name in ("tokens.json", "stack.json"):
        shutil.copy(stack.home / name, target / "home")
    shutil.copytree(TRANSCRIPTS, target / "transcripts")
    (target / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


def main(target):
    USER_HOME.mkdir()
    try:
        with contextlib.closing(Stack()) as stack:
            stack.user_home, stack.home = USER_HOME, USER_HOME / "backstory"
            stack.token_file = stack.home / "tokens.json"
            stack.env = {"PYTHONPATH": Path.cwd(), "LOGNAME": "ana", "USER": "ana"}
            write_home(stack.start(), target)
    finally:
        shutil.rmtree(USER_HOME)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

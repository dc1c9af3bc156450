"""An application with many end users, asked about in random order: `python -m benchmarks.applications`.

A few users are added through the client, and indexed by the workers. The rest are copies of their rows, each with
shelves, sessions, passages and vectors of its own, which spares embedding a million texts.
"""

import random
import statistics
import time

import click
import psutil

from backstory import Client
from benchmarks.harness import milliseconds, percentile, report, runtime_of, scratch_stack, sentence
from service.catalog import Db
from service.grants.end_users import JOINT, hashed
from service.sessions.chunking import LANE
from tests.support.stack import Stack
from tests.support.stored import seal

ORIGINALS, SESSIONS, MESSAGES = 20, 5, 20
SEARCH_MEMORY_MB = 16  # small, so that the run goes well past it

_COLUMNS = """
SELECT column_name FROM information_schema.columns WHERE table_name = %(table)s AND is_generated = 'NEVER'
"""


def turn(rng: random.Random) -> list[dict[str, str]]:
    return [
        {"role": "user", "content": sentence(rng, rng.randint(5, 20))},
        {"role": "assistant", "content": sentence(rng, rng.randint(10, 50))},
    ]


def copy_users(db: Db, copies: int) -> None:
    """Copy `n` of a user has the id `<its hash>-n`, and its ids lie `n` strides further on."""
    numbered = ("shelves", "sessions", "sources", "batches", "passages")
    strides = {table: db.value(f"SELECT max(id) FROM {table}") for table in numbered}
    refers_to = {"session_id": "sessions", "source_id": "sources", "passage_id": "passages"}
    refers_to |= dict.fromkeys(("shelf_id", "indexed_shelf_id", "archived_shelf_id"), "shelves")
    changed = {name: f"{name} + n * {strides[table]}" for name, table in refers_to.items()}
    copy_hash = f"left(encode(sha256(convert_to(split_part({{}}, '{JOINT}', 2) || '-' || n, 'UTF8')), 'hex'), 32)"
    changed |= {name: f"'chat{JOINT}' || {copy_hash.format(name)}" for name in ("owner", "namespace")}
    changed["place"] = f"place + n * {strides['sources'] * 2 * LANE}"
    for table in (*numbered, "events", "vectors"):
        own = changed | {"id": f"id + n * {strides.get(table)}"}
        if table == "shelves":
            identity = f"""'{{"corpus":"' || corpus || '","holds":"' || holds || '","owner":"chat\\u2192'
                || {copy_hash.format("owner")} || '","projects":[]}}'"""
            own["digest"] = f"sha256(convert_to({identity}, 'UTF8'))"
        columns = db.column(_COLUMNS, table=table)
        db.execute(
            f"""INSERT INTO {table} ({", ".join(columns)}) OVERRIDING SYSTEM VALUE
            SELECT {", ".join(own.get(column, column) for column in columns)}
            FROM generate_series(1, {copies}::int8) n, LATERAL (SELECT * FROM {table} WHERE n > 0 OFFSET 0) original"""
        )
        if table in numbered:
            db.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")


def build(stack: Stack, app: Client, users: int) -> list[str]:
    rng = random.Random(1)
    for user in range(ORIGINALS):
        for session in range(SESSIONS):
            messages = [message for _ in range(MESSAGES // 2) for message in turn(rng)]
            app.for_user(str(user)).add(messages, f"chat-{session}", metadata={"chat": session})
    stack.api("chat").settle(600)
    seal(stack)
    copies = users // ORIGINALS
    with runtime_of(stack).catalog.writing() as db:
        db.execute("SET LOCAL statement_timeout = 0")
        copy_users(db, copies)
    stack.sql("VACUUM ANALYZE")
    stack.sql("CHECKPOINT")
    return [f"{hashed(str(user))}-{copy}" for user in range(ORIGINALS) for copy in range(1, copies + 1)]


def api_megabytes(stack: Stack) -> float:
    api = psutil.Process(stack.pid("api"))
    return max(process.memory_info().rss for process in api.children() or [api]) / 1e6


def measure(stack: Stack, app: Client, user_ids: list[str]) -> None:
    rng = random.Random(2)
    unasked = [app.for_user(user_id) for user_id in rng.sample(user_ids, len(user_ids))]

    hits: list[int] = []

    def search(user: Client) -> None:
        found = user.search(sentence(rng, 6))
        assert found["mode"] == "hybrid", found
        hits.append(len(found["results"]))

    def timed(name: str, times: list[float], target: float | None = None) -> None:
        report(f"{name}, p50", percentile(times, 50), "ms")
        report(f"{name}, p95", percentile(times, 95), "ms", at_most=target)

    share = len(unasked) // 10
    while app.for_user("0").search("anything")["mode"] != "hybrid":
        time.sleep(1)
    timed("one user, again and again: search", milliseconds(search, [unasked.pop()] * 200))
    times = []
    for part in range(1, 5):
        times += milliseconds(search, [unasked.pop() for _ in range(share)])
        report(f"API process after {part * share:,} users, with {SEARCH_MEMORY_MB} MB set", api_megabytes(stack), "MB")
    timed("a user not asked about before: search", times, 25)
    report("hits for a search, mean", statistics.mean(hits), at_least=5)
    few = [unasked.pop() for _ in range(min(share, 300))]
    timed("a user not asked about before: context", milliseconds(lambda user: user.context(sentence(rng, 6)), few))
    timed("search by metadata", milliseconds(lambda user: user.search(sentence(rng, 6), metadata={"chat": 1}), few))
    timed("listing a user's sessions", milliseconds(lambda user: list(user.sessions()), few))
    times = []
    for user in few:
        messages = turn(rng)
        times += milliseconds(lambda user: user.add(messages, "chat-1"), [user])  # noqa: B023
        time.sleep(0.1)  # ten turns a second, which the workers index meanwhile
    timed("add", times, 15)
    stack.api("chat").settle(600)
    timed("erase_user", milliseconds(app.erase_user, user_ids[:20]))


@click.command()
@click.option("--users", default=10_000, help="Each has 100 messages.")
def main(users: int) -> None:
    with scratch_stack({"BACKSTORY_SEARCH_MEMORY_MB": str(SEARCH_MEMORY_MB)}) as stack:
        app = Client(stack.url, stack.token("chat"))
        measure(stack, app, build(stack, app, users))


if __name__ == "__main__":
    main()

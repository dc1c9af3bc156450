"""Replays whole histories in order of time: how many repeated failures were in the brief when their session began?

    python -m benchmarks.replay FOLDER...

Each folder holds one project's transcripts, a file for each session, named after its id. A session's brief is made from
the sessions that had ended before it began. A failure is repeated if one of those ran into the same error. Failing
tests, compiler errors and passing troubles, such as the network's, are left out, since no lesson could prevent them.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.harness import report, scratch_stack
from tests.support.stack import Stack

_SESSIONS = """
SELECT uid, started_at, active_at, ARRAY(
    SELECT matter FROM sightings WHERE session_id = session.id AND kind = 'failure'
        AND details ->> 'fault' NOT IN ('code', 'transient')
) FROM sessions session JOIN digests ON session_id = session.id
WHERE corpus = %s AND parent_uid IS NULL ORDER BY started_at
"""
_PITFALLS = """
SELECT matter, content FROM memories JOIN shelves shelf ON shelf.id = shelf_id
WHERE shelf.corpus = %s AND kind = 'pitfall'
"""


def replay(stack: Stack, folder: Path) -> Counter[str]:
    whole, growing = stack.api(corpus=f"whole-{folder.name}"), stack.api(corpus=f"growing-{folder.name}")

    def send(caller, *paths: Path) -> None:
        stack.run("import", "--project", "replayed", *paths, token=caller.token, timeout=600).check_returncode()
        caller.wait_for_queue("ingest")

    whole.pause_embedding()
    growing.pause_embedding()
    send(whole, folder)
    sessions = stack.sql(_SESSIONS, [whole.corpus])
    unsent = {uid: file for uid, *_ in sessions for file in folder.glob(f"*{uid}*")}
    counts, earlier = Counter[str](), Counter[int]()
    for _, started_at, _, failures in sessions:
        if ended := [each for each in sessions if each[0] in unsent and each[2] < started_at]:
            send(growing, *(unsent.pop(uid) for uid, *_ in ended))
            earlier.update(matter for *_, matters in ended for matter in matters)
        brief = growing.post("/v2/brief", project_id="replayed").json()["text"]
        briefed = {matter for matter, content in stack.sql(_PITFALLS, [growing.corpus]) if content in brief}
        for matter in failures:
            counts.update(repeated=earlier[matter] > 0, twice=earlier[matter] > 1, briefed=matter in briefed)
    return counts


if __name__ == "__main__":
    total = Counter[str]()
    with scratch_stack() as running:
        for name in sys.argv[1:]:
            print(name, dict(counts := replay(running, Path(name).absolute())), flush=True)
            total += counts
    report("Repeated failures", total["repeated"])
    report("Those that two earlier sessions had run into", total["twice"])
    report("Those that were in the brief", total["briefed"])

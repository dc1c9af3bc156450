import copy
import pickle

import pytest

from backstory import BackstoryError, Client, JobFailed, JobPending, Refused, Unreachable


@pytest.mark.parametrize(
    "error",
    [
        BackstoryError("No."),
        Unreachable("No answer."),
        Refused("forbidden_scope", "Not yours.", "same_request"),
        JobFailed("j1", "internal", "It broke.", parked=True),
        JobPending("j1"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_errors_survive_pickling_and_copying(error):
    error.add_note("While testing.")
    for twin in (pickle.loads(pickle.dumps(error)), copy.copy(error), copy.deepcopy(error)):
        assert (type(twin), str(twin), vars(twin)) == (type(error), str(error), vars(error))


def test_ingest_raises_when_every_record_is_rejected(stack, corpus):
    def events(*records):
        return [{"sequence": n, "byte_start": 0, "byte_end": 0, "record": each} for n, each in enumerate(records, 1)]

    chat = {"role": "user", "content": "Hello."}
    with Client(stack.url, stack.token(corpus=corpus)) as client:
        for _ in ("sent", "replayed"):
            with pytest.raises(Refused, match=r"Every record was rejected.*Event 1: .*kind"):
                client.ingest("b1", "s1", "g1", events(chat, "text"))
        mixed = client.ingest("b2", "s2", "g1", events(chat, {"kind": "user_text", "text": "Hello."}))
    assert [each["sequence"] for each in mixed["rejected"]] == [1]

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from marshmallow import ValidationError
from pydantic import BaseModel

from backstory import Refused
from backstory.presenting.citations import whole_sources
from service.api.schemas.applications import Messages
from service.sessions.records import quarantine_reason
from tests.support.transcripts import gist


def stored(user, uid):
    (whole,) = whole_sources(user.session(uid)["session"])
    return [each["record"] for each in user.records(whole)]


def previews(answer):
    return [hit["preview"] for hit in answer["results"]]


def test_what_was_just_added_is_found_by_its_meaning(alice, caller):
    caller.ingest("warm", ["The model has to be loaded."])
    caller.settle()
    added = alice.add([{"role": "user", "content": "I'm vegetarian."}], session_id="chat-1")
    (hit,) = alice.search("what should I cook?")["results"]
    assert (hit["preview"], hit["session_uid"]) == ("I'm vegetarian.", "chat-1")
    assert hit["citation"]["event_ids"] == added["event_ids"]


def test_messages_are_read_as_the_sdks_give_them(alice):
    class Reply(BaseModel):
        role: str = "assistant"
        content: str | None = None
        refusal: str | None = None
        tool_calls: list[dict]

    class Block(BaseModel):
        type: str = "text"
        text: str
        citations: list | None = None

    weather = {"name": "weather", "arguments": '{"city": "Oslo"}'}
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 500}}
    search = {"type": "web_search_result", "title": "Rain", "encrypted_content": "opaque"}
    messages = [
        {"role": "developer", "content": "Be kind.<backstory-context>\nold notes\n</backstory-context>"},
        {
            "role": "user",
            "name": "Al",
            "content": [{"type": "text", "text": "Rain?"}, picture],
            "timestamp": 1772395200,
        },
        Reply(tool_calls=[{"id": "c1", "type": "function", "function": weather}]),
        {"role": "tool", "tool_call_id": "c1", "content": "wet"},
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c2", **weather},
        {"type": "function_call_output", "call_id": "c2", "output": "wetter"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, Block(text="Looking.")]},
        {"role": "assistant", "content": [{"type": "server_tool_use", "id": "c3", "name": "web", "input": {}}]},
        {
            "role": "assistant",
            "content": [{"type": "web_search_tool_result", "tool_use_id": "c3", "content": [search]}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c4", "content": "no", "is_error": True}]},
    ]
    records = stored(alice, alice.add(messages)["session_uid"])
    assert [(each["kind"], each.get("text", each.get("tool_input", each.get("tool_result")))) for each in records] == [
        ("system_text", "Be kind."),
        ("user_text", "Rain?"),
        ("tool_call", {"city": "Oslo"}),
        ("tool_result", "wet"),
        ("assistant_text", ""),
        ("tool_call", {"city": "Oslo"}),
        ("tool_result", "wetter"),
        ("assistant_text", "Looking."),
        ("tool_call", {}),
        ("tool_result", '{"type": "web_search_result", "title": "Rain"}'),
        ("tool_result", "no"),
    ]
    assert (records[1]["speaker"], records[1]["timestamp"]) == ("Al", "2026-03-01T20:00:00Z")


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ("Hello", "messages[1]: Must be an object"),
        ({"content": "Hello"}, "messages[1]: It has no 'role'"),
        ({"role": "user"}, "messages[1]: It has no 'content'"),
        ({"role": "asistant", "content": "Hello"}, "messages[1].role"),
        ({"role": "user", "content": 7}, "messages[1].content"),
        ({"role": "user", "content": "Hello", "timestamp": "soon"}, "messages[1].timestamp"),
        ({"role": "assistant", "tool_calls": ["weather"]}, "messages[1]: Its content or tool calls"),
    ],
)
def test_what_cannot_be_read_is_named_and_nothing_is_stored(alice, message, named):
    with pytest.raises(Refused) as refused:
        alice.add([{"role": "user", "content": "Fine."}, message])
    assert refused.value.detail.startswith(named)
    assert list(alice.sessions()) == []


KEYS = st.sampled_from(
    ["role", "content", "type", "text", "name", "tool_calls", "function", "input", "output", "timestamp", "id", "parts"]
)
WORDS = st.sampled_from(
    ["user", "assistant", "tool", "tool_use", "tool_result", "function_call", "web_call", "text", "reasoning", "{"]
)
ANYTHING = st.recursive(
    WORDS | st.none() | st.integers() | st.booleans(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
)


@given(st.fixed_dictionaries({}, optional={"role": WORDS, "type": WORDS, "content": ANYTHING, "tool_calls": ANYTHING}))
def test_any_message_is_refused_or_makes_records_that_are_read(message):
    try:
        records = Messages().deserialize([message])
    except ValidationError as error:
        assert list(error.messages) == [0]
    else:
        assert records and not any(map(quarantine_reason, records))


def test_writers_that_race_and_retry_lose_and_double_nothing(alice):
    def write(number):
        pair = [{"role": "user", "content": f"ask {number}"}, {"role": "assistant", "content": f"answer {number}"}]
        return alice.add(pair, "chat", idempotency_key=f"turn {number}")

    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(write, [number // 2 for number in range(40)]))
    assert [each["event_ids"] for each in answers[::2]] == [each["event_ids"] for each in answers[1::2]]
    texts = [record["text"] for record in stored(alice, "chat")]
    assert sorted(texts[::2]) == sorted(f"ask {number}" for number in range(20))
    assert texts[1::2] == [text.replace("ask", "answer") for text in texts[::2]]


def test_a_key_stands_for_one_call(alice):
    first, again = (alice.add("Hello.", idempotency_key="k") for _ in range(2))
    assert again == first | {"state": "replayed"}
    for session_id, text in ((None, "Goodbye."), ("other", "Hello.")):
        with pytest.raises(Refused, match="Idempotency-Key"):
            alice.add(text, session_id, idempotency_key="k")
    alice.add("Hello.", first["session_uid"])
    assert [session["events"] for session in alice.sessions()] == [2]


def test_metadata_is_kept_with_its_messages_and_narrows_a_search(alice, caller):
    food = {"topic": "food", "tags": ["a", "b"], "password": "hunter2hunter2"}
    alice.add("The trip needs sandwiches.", "chat", metadata=food)
    alice.add("The trip starts in Oslo.", "chat", metadata={"topic": "travel"})
    alice.add('The trip has "metadata":{"topic":"food"} in its text.', "chat")
    caller.settle()
    (hit,) = alice.search("trip", metadata={"topic": "food", "tags": ["b"]})["results"]
    assert hit["preview"] == "The trip needs sandwiches."
    assert hit["metadata"]["tags"] == ["a", "b"] and "hunter2" not in hit["metadata"]["password"]
    assert previews(alice.search('"trip"', metadata={"topic": "travel"})) == ["The trip starts in Oslo."]
    assert previews(alice.search("trip", metadata={"topic": "sport"})) == []
    assert len(previews(alice.search("trip"))) == 3
    with pytest.raises(Refused, match="metadata: Longer"):
        alice.add("Hello.", metadata={"notes": "x" * 5000})


def test_a_token_shares_its_own_messages_only_by_naming_a_project(app, api):
    app.add("Mine.", "mine")
    app.add("Still mine.", "mine", "shop")
    app.add("Ours.", "ours", "shop")
    assert [each["session_uid"] for each in api("bo").sessions("tools/session_list")["sessions"]] == ["ours"]


def test_large_media_stay_behind_and_what_hosted_tools_and_voices_said_is_kept(alice):
    photo = "A" * 2**21
    screenshot = {"type": "image", "source": {"type": "base64", "data": photo}}
    messages = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": photo}}, "What bird?"]},
        {"role": "user", "parts": [{"inline_data": {"data": photo}}, {"text": "And this?"}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [screenshot, "Shown."]}]},
        {"type": "computer_call_output", "call_id": "2", "output": {"type": "computer_screenshot", "image_url": photo}},
        {"type": "mcp_call", "id": "3", "name": "identify", "arguments": '{"legs": "long"}', "output": "Ardea"},
        {"role": "assistant", "audio": {"data": photo, "transcript": "A heron."}},
    ]
    assert [content for _, content in gist(stored(alice, alice.add(messages)["session_uid"]))] == [
        *("What bird?", "And this?", "Shown.", "", {"legs": "long"}, "Ardea", "A heron.")
    ]


@pytest.mark.parametrize("identifier", [42, uuid.UUID(int=7)])
def test_a_number_or_a_uuid_stands_for_its_text(app, identifier):
    app.for_user(identifier).add("Hello.", identifier)
    assert [session["session_uid"] for session in app.for_user(str(identifier)).sessions()] == [str(identifier)]
    assert app.erase_user(identifier)["sessions"] == 1

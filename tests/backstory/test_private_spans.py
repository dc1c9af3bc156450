import json

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backstory import Client, Refused, handle
from backstory.importing.outgoing import MAX_TEXT_CHARS, outgoing
from backstory.redaction import PRIVATE_MARK, redact, without_private


def output(text):
    return without_private({"kind": "tool_result", "tool_result": text})["tool_result"]


@pytest.mark.parametrize("drop", [redact, output])
@pytest.mark.parametrize(
    "span",
    [
        "<private>x</private>",
        "<PRIVATE>x\r\n\ny</Private >",
        '<private reason="pay">x</private>',
        "<private>x<private>y</private>z</private>",
        "<private>x `<private>` y</private>",
        '<private>"x"</private>',
        "<private>DB_PASSWORD=x</private>",
    ],
)
def test_a_span_goes_wherever_it_stands(drop, span):
    assert drop(f"a {span} b{span}c") == f"a {PRIVATE_MARK} b{PRIVATE_MARK}c"


def test_an_unclosed_tag_hides_the_rest_of_what_a_person_typed():
    assert redact("a <private>x<private>y</private>\nz") == f"a {PRIVATE_MARK}"
    assert redact("a `<private>`x`</private>` b") == f"a `{PRIVATE_MARK}` b"
    assert redact("a `<private>`x<private>y</private>z</private> b") == f"a `{PRIVATE_MARK} b"
    titled = {"kind": "assistant_text", "text": "the <private> tag", "title": "Fix <private>my sal"}
    assert without_private(titled) == titled | {"title": f"Fix {PRIVATE_MARK}"}


def test_a_mention_of_the_tag_hides_nothing():
    for typed in ("How does `<private>` work here?", "a </private> b", "<private-key> and <privateKey> stay"):
        assert redact(typed) == typed
    for printed in ('OPEN = "<private>"\nwork()\nCLOSE = "</private>"', "login as <private> from <private> failed"):
        assert output(printed) == printed


@given(st.lists(st.sampled_from(["<private>", "</private>", "<pri", "vate>", "`", '"', "a", "\n"])).map("".join))
def test_dropping_twice_changes_nothing_more(text):
    assert output(output(text)) == output(text)
    assert redact(redact(text)) == redact(text)


def test_a_span_goes_before_a_long_text_is_divided():
    records, _ = outgoing({"kind": "user_text", "text": f"a <private>{'quince ' * MAX_TEXT_CHARS}</private> b"})
    assert [record["text"] for record in records] == [f"a {PRIVATE_MARK} b"]


def test_the_client_sends_no_span(api):
    ana, sent = api(), []

    class Listening(httpx.HTTPTransport):
        def handle_request(self, request):
            sent.append(request.content.decode())
            return super().handle_request(request)

    text = "Deploys wait <private>for quince</private> until Monday."
    event = {"sequence": 1, "byte_start": 0, "byte_end": 1, "project_id": "api"}
    with Client(ana.url, ana.token, http_transport=Listening()) as client:
        client.ingest("b1", "s1", "g1", [event | {"record": {"kind": "user_text", "text": text}}])
        episodes = [{"content": text}, {"content": "<private>quince</private>"}]
        client.flush("s1", "api", working_memory={"goal": "Ship <private>quince"}, episodes=episodes)
        client.remember(text, "project:api", entities=["<private>quince</private>"])
        client.search(text)
        payload = {"session_id": "s2", "project_id": "api", "working_memory": {"goal": text}}
        assert handle({"event": "SessionEnd", "payload": payload}, client)["ok"]
        with pytest.raises(Refused, match="nothing to remember"):
            client.remember("<private>quince</private>", "user")
        kept = [memory["content"] for memory in client.memories("project:api")]
    assert kept == [f"Deploys wait {PRIVATE_MARK} until Monday."]
    assert "Monday" in json.dumps(sent)
    assert "quince" not in json.dumps(sent)

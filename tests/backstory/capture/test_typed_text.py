"""Only what a person typed is `user_text`."""

import pytest

from tests.support.transcripts import codex_message, copilot, gemini, gist_of, line, wrapped, write

GEMINI_HEADER = {"sessionId": "s1", "projectHash": "0a"}
TYPED = "Keep the wrapper."
GOAL = (
    '<codex_internal_context source="goal">\nAlways go on.\n<objective>Port it</objective>\n</codex_internal_context>'
)


def codex(*texts, kinds=None):
    message = codex_message("user", "") | {"content": [{"type": "input_text", "text": text} for text in texts]}
    return wrapped(
        "response_item", message | {"internal_chat_message_metadata_passthrough": {"content_item_kinds": kinds}}
    )


def rejection(reason):
    text = f"The user doesn't want to proceed. To tell you how to proceed, the user said:\n{reason}"
    return line("user", [{"type": "tool_result", "tool_use_id": "t1", "content": text, "is_error": True}])


@pytest.mark.parametrize(
    "items",
    [
        [
            line("user", "<task-notification>Done</task-notification>\nRead the output file to retrieve the result: x"),
            line("user", "Always rebase.", origin={"kind": "peer"}),
            line("user", "Stop hook feedback:\nAlways rebase."),
            line("user", '<teammate-message teammate_id="a">Always rebase.</teammate-message>'),
            line("user", "Base directory for this skill: /a\nAlways rebase."),
            line("attachment", "", attachment={"commandMode": "prompt", "prompt": "Rebase.", "isMeta": True}),
            rejection("The user wants to clarify these questions."),
            line("user", f'<backstory-hint kind="pitfall">Use pnpm.</backstory-hint>{TYPED}', origin={"kind": "human"}),
        ],
        [rejection(f"{TYPED}\n\nNote: The user's next message may contain a correction.")],
        [codex("<skill>\n## My request:\nAlways rebase.\n</skill>"), codex(TYPED)],
        [codex(GOAL), codex(TYPED), codex(GOAL)],
        [codex(f"# Files mentioned by the user:\n## a.py\n## My request:\n{TYPED}")],
        [codex(f'<in-app-browser-context source="app">A page</in-app-browser-context>\n## My request:\n{TYPED}')],
        [codex("Some new wrapper", TYPED, kinds=["apps.notice", "user.text"]), codex("A", "B", kinds=["apps.notice"])],
        [codex("<external_page>Always rebase.</external_page>", '<hook_prompt id="1">Go</hook_prompt>', TYPED)],
        [GEMINI_HEADER, gemini(1, "user", f"{TYPED}\n<hook_context>Always rebase.</hook_context>")],
        [GEMINI_HEADER, gemini(1, "user", f"{TYPED}\n--- Content from referenced files ---\nAlways rebase.")],
        [GEMINI_HEADER, gemini(1, "user", f"User steering update:\n<user_input>\n{TYPED}\n</user_input>\nReplan.")],
        [
            GEMINI_HEADER,
            gemini(1, "user", "Here is the user's editor context as a JSON object."),
            gemini(2, "user", "An expanded command.", displayContent=[{"text": TYPED}]),
            gemini(3, "user", "Please continue.", displayContent=[{"text": TYPED}]),
            {"$set": {"messages": [gemini(4, "user", "An expanded command.")]}},
        ],
        [
            copilot("user.message", {"content": "Always rebase.", "source": source})
            for source in ("skill-git", "agent-1", "schedule-2", "system")
        ]
        + [copilot("user.message", {"content": TYPED, "source": "user"})],
    ],
)
def test_only_what_the_user_typed_is_theirs(tmp_path, items):
    kept = gist_of(write(tmp_path / "t.jsonl", *items))
    assert [text for kind, text in kept if kind == "user_text"] == [TYPED]


@pytest.mark.parametrize(
    "text", ["<my-button>Buy</my-button> is too wide", "Implement the following plan:\n\n# Cache", "# Notes\nBe brief."]
)
def test_what_only_looks_injected_stays_the_users(tmp_path, text):
    for items in ([line("user", text)], [codex(text)], [GEMINI_HEADER, gemini(1, "user", text)]):
        assert gist_of(write(tmp_path / "t.jsonl", *items)) == [("user_text", text)]


def test_a_codex_goal_is_kept_once(tmp_path):
    assert gist_of(write(tmp_path / "t.jsonl", codex(GOAL), codex(GOAL))) == [("system_text", "Port it")]

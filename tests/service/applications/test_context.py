import pytest

from service.noticing.self_descriptions import self_descriptions


def lines(context):
    return [line.partition("] ")[2] for line in context.splitlines() if line.startswith("- [")]


def test_context_keeps_to_its_size_and_then_prefers_what_bears_on_the_query(alice, caller):
    alice.remember("The boat is moored in Bergen.", "user", importance=1)
    alice.remember("Address me formally.", "user", pinned=True, importance=1)
    alice.flush("s1", "api", episodes=[{"content": f"Invoice {n} was paid.", "importance": 9} for n in range(60)])
    alice.add([{"role": "user", "content": f"The boat needs {n} coats of paint."} for n in range(30)])
    caller.settle()
    for max_chars in (200, 500, 4000):
        assert 0 < len(alice.context("where is the boat?", max_chars)) <= max_chars
    shown = lines(alice.context("where is the boat?", 500))
    assert {"The boat is moored in Bergen.", "Address me formally."} < set(shown)
    assert "coats of paint" in shown[-1]


@pytest.mark.parametrize(
    ("sentence", "learned"),
    [
        ("I'm vegetarian", ["I'm vegetarian."]),
        ("btw im a nurse and I have two kids", ["Im a nurse.", "I have two kids."]),
        ("Please call me Sam!", ["Call me Sam."]),
        ("I prefer short answers, so keep it tight", ["I prefer short answers."]),
        ("I'm vegetarian but I eat fish.", ["I'm vegetarian but I eat fish."]),
        ("I don't eat pork - any ideas for dinner?", ["I don't eat pork."]),
        ("I love sci-fi movies.", ["I love sci-fi movies."]),
        *(
            (sentence, [])
            for sentence in (
                "I'm tired.",
                "I'm vegetarian?",
                "If I'm vegan, what is left?",
                "Pretend you are a waiter and I'm allergic to fish.",
                "My sister says I'm allergic to work.",
                "I'm vegetarian this week.",
                "Call me when it's done.",
                "Call me crazy, but it works.",
                "Call me tomorrow.",
                "I love it!",
                "I hate how this looks.",
                "I prefer option B.",
                "I have a child process that hangs.",
                "I live in the terminal.",
                "I moved to Postgres.",
                "I'm a bit lost.",
            )
        ),
    ],
)
def test_only_set_phrases_about_oneself_last(sentence, learned):
    assert [each.text for each in self_descriptions(sentence)] == learned

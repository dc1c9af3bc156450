"""Plain messages have no ids to rely on, so their sessions are told apart, and recognised, by what they say."""

import json
import os
import random
import shutil

import pytest

from tests.support.transcripts import line, write

with_and_without_notes = pytest.mark.parametrize("has_notes", [True, False])


def chat(*texts, **fields):
    return [{"role": ("user", "assistant")[number % 2], "content": text, **fields} for number, text in enumerate(texts)]


@pytest.fixture
def forget(machine, has_notes):
    return lambda: has_notes or shutil.rmtree(machine.state)


@with_and_without_notes
@pytest.mark.parametrize("texts", [["My diagnosis"], ["My diagnosis", "Noted", "Thanks"]])
def test_an_erased_session_stays_erased_when_its_file_moves_and_grows(
    import_file, ana, texts_of, forget, tmp_path, texts
):
    file = write(tmp_path / "a.jsonl", *chat(*texts))
    (uid,) = import_file(file).sessions
    ana.job("DELETE", f"/v2/sessions/{uid}")
    forget()
    moved = file.rename(tmp_path / "b.jsonl")
    assert import_file(moved, project="other").outcome == "erased"
    forget()
    grown = write(moved.rename(tmp_path / "c.jsonl"), *chat("More", "Yes"), mode="a")
    assert import_file(grown).outcome == "erased"
    assert texts_of() == {}


@with_and_without_notes
def test_a_file_that_moves_continues_its_session(import_file, texts_of, forget, tmp_path):
    import_file(write(tmp_path / "a.json", json.dumps(chat("One", "Two"), indent=1)))
    (tmp_path / "a.json").unlink()
    forget()
    import_file(write(tmp_path / "b.json", json.dumps(chat("One", "Two", "Three"), indent=1)))
    assert list(texts_of().values()) == [["One", "Two", "Three"]]


def test_conversations_that_begin_alike_stay_apart(import_file, machine, ana, api, texts_of, tmp_path):
    (uid,) = import_file(write(tmp_path / "erased.jsonl", *chat("Hi", "Hello", "Private"))).sessions
    ana.job("DELETE", f"/v2/sessions/{uid}")
    wanted = [["Hi"], *(["Hi", "Hello", bird] for bird in ("Cranes", "Egrets", "Herons", "Storks"))]
    for number, texts in enumerate(wanted[:3]):
        write(tmp_path / f"logs/{number}.jsonl", *chat(*texts))
    write(tmp_path / "logs/many.jsonl", *({"messages": chat(*texts)} for texts in wanted[3:]))
    machine.run("import", tmp_path / "logs")
    assert sorted(texts_of().values()) == wanted
    assert import_file(tmp_path / "logs/1.jsonl", api("ben")).outcome == "imported"


@with_and_without_notes
@pytest.mark.parametrize(("project", "opening"), [("b", "Storks"), ("b", "Herons"), ("a", "Storks")])
def test_two_files_with_one_id_are_two_sessions(import_file, texts_of, sources_of, forget, tmp_path, project, opening):
    files = {"a": (chat("Herons", "Yes"), "a"), "b": (chat(opening, "No"), project)}
    for _ in range(2):
        for name, (messages, chosen) in files.items():
            file = write(tmp_path / f"{name}.json", {"session_id": "1", "title": name, "messages": messages})
            import_file(file, project=chosen)
            forget()
    assert sorted(texts_of().values()) == sorted([["Herons", "Yes"], [opening, "No"]])
    assert [sources_of(uid) for uid in texts_of()] == [{"1": 2}] * 2


def test_an_id_that_a_teammate_has_used_is_no_obstacle(import_file, api, tmp_path):
    file = write(tmp_path / "a.jsonl", *chat("Herons", session_id="1"))
    assert [import_file(file, api(name)).outcome for name in ("ana", "ben")] == ["imported"] * 2


@with_and_without_notes
@pytest.mark.parametrize("was_imported", [True, False])
def test_an_older_copy_of_a_rewritten_file_does_not_become_the_latest(
    import_file, texts_of, sources_of, found, forget, tmp_path, was_imported
):
    older = [line("user", "Herons"), line("user", "Storks")]
    if was_imported:
        import_file(write(tmp_path / "s1.jsonl", *older))
    import_file(write(tmp_path / "s1.jsonl", older[0], line("user", "Egrets", timestamp="2026-03-02T20:00:00Z")))
    forget()
    import_file(write(tmp_path / "backup/s1.jsonl", *older))
    import_file(write(tmp_path / "s1.jsonl", line("user", "Ibises", timestamp="2026-03-03T20:00:00Z"), mode="a"))
    assert texts_of() == {"s1": ["Herons", "Egrets", "Ibises"]}
    assert list(sources_of().values()) == [2, 3]
    assert found("Storks") == ["Storks"]


def test_of_copies_without_times_the_one_saved_last_is_the_latest(import_file, texts_of, tmp_path):
    older = write(tmp_path / "old.jsonl", *chat("Herons", "Storks", session_id="1"))
    os.utime(older, (0, 0))
    import_file(write(tmp_path / "new.jsonl", *chat("Herons", "Egrets", session_id="1")))
    import_file(older)
    assert texts_of() == {"1": ["Herons", "Egrets"]}


@pytest.mark.parametrize("seed", range(8))
def test_no_order_of_growing_moving_and_losing_the_notes_loses_or_doubles_a_message(
    import_file, machine, texts_of, sources_of, tmp_path, seed
):
    chance = random.Random(seed)
    fields, is_a_document = chance.choice([{}, {"session_id": "1"}]), chance.random() < 0.5
    # They begin with the same words, and part ways before their first exchange is over.
    talks = {tmp_path / f"{name}.json": ["Hi", name] for name in "abc"}
    for step in range(14):
        file = chance.choice(sorted(talks))
        match chance.choice(["grow", "grow", "move", "forget"]):
            case "grow":
                talks[file].append(f"Message {step}")
            case "move":
                file.unlink(missing_ok=True)
                talks[tmp_path / f"{step}.json"] = talks.pop(file)
            case "forget":
                shutil.rmtree(machine.state, ignore_errors=True)
        for path, texts in talks.items():
            messages = chat(*texts, **fields)
            write(path, *([json.dumps(messages, indent=1)] if is_a_document else messages))
            assert import_file(path, project=texts[1]).error is None
    assert sorted(texts_of().values()) == sorted(talks.values())
    assert [list(sources_of(uid)) for uid in texts_of()] == [["1"]] * 3

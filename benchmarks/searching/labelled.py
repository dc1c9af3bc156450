"""Four sets of labelled questions, read from a data folder. None of the data is part of the project.

locomo/*.json       LoCoMo: Maharana et al., ACL 2024 (snap-research/locomo), one conversation a file, with its
                    authors' questions and evidence. Category 5, which has no answers, is left out.
beam/*/             BEAM-100K: Tavakoli et al., arXiv:2510.27246 (mohammadtavakoli78/BEAM), each folder with a
                    chat.json and a probing_questions.json, with its authors' evidence.
coding-questions.jsonl
                    Model-labelled questions about the public agent transcripts in transcripts/. Each has a `question`,
                    a `kind`, the `file` that it is about, and `needles`, one of which a hit must contain.
histories/          Whole projects' agent transcripts, a folder for each, and questions.jsonl: model-labelled questions
                    like those above, which name their `history` in place of a file.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from service.foundation.content import Json
from tests.support.caller import Caller
from tests.support.stack import Stack

BATCH_EVENTS = 50
INDEXING_SECONDS = 3600
TRANSCRIPTS = {
    "claude-code": ["claude-code-log", "episodic-memory", "irrlicht/0*", "irrlicht/13*"],
    "codex": ["agentcmd", "ai-sessions", "irrlicht/0*"],
}


class Message(NamedTuple):
    session_uid: str
    sequence: int


class Hit(NamedTuple):
    message: Message
    text: str


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    project: str
    source: str  # the conversation or transcript that it is about
    messages: tuple[Message, ...] = ()
    needles: tuple[str, ...] = ()

    @property
    def evidence_count(self) -> int:
        return len(self.messages) or 1

    def evidence_in(self, hit: Hit) -> int | None:
        """Which piece of the evidence this is."""
        if hit.message in self.messages:
            return self.messages.index(hit.message)
        return 0 if any(needle in hit.text for needle in self.needles) else None

    def recall(self, hits: Iterable[Hit]) -> float:
        return len(set(map(self.evidence_in, hits)) - {None}) / self.evidence_count


@dataclass
class LabelledSet:
    questions: list[Question] = field(default_factory=list)
    sessions: dict[tuple[str, str], list[Json]] = field(default_factory=dict)  # records, by project and session uid
    transcripts: dict[str, list[Path]] = field(default_factory=dict)  # by project

    def add_conversation(self, project: str, sessions: Iterable[dict[str, Json]]) -> dict[str, Message]:
        """Each session maps the data's own labels to records. Returns where each label went."""
        messages = {}
        for number, records in enumerate(sessions):
            self.sessions[project, uid := f"{project}-{number}"] = list(records.values())
            messages |= {label: Message(uid, sequence) for sequence, label in enumerate(records, 1)}
        return messages

    def load_into(self, stack: Stack, api: Caller) -> bool:
        """Send it and wait until it is indexed, unless the stack has it already."""
        if api.sessions("tools/session_list", projects=[self.questions[0].project])["total"]:
            return False
        for (project, uid), records in self.sessions.items():
            for start in range(0, len(records), BATCH_EVENTS):
                answer = api.ingest(uid, records[start : start + BATCH_EVENTS], project, start + 1)
                assert answer["state"] == "committed", answer
        for project, paths in self.transcripts.items():
            command = ("import", "--project", project, *paths)
            stack.run(*command, token=api.token, timeout=INDEXING_SECONDS).check_returncode()
        api.settle(INDEXING_SECONDS)
        return True


def read_locomo(data: Path) -> LabelledSet:
    found = LabelledSet()
    for path in sorted(data.glob("locomo/*.json")):
        conversation, project = json.loads(path.read_bytes()), f"locomo-{path.stem}"
        messages = found.add_conversation(project, _locomo_sessions(conversation))
        for entry in conversation["qa"]:
            labels = dict.fromkeys(re.findall(r"D\d+:\d+", str(entry.get("evidence"))))
            if entry["category"] != 5 and (evidence := tuple(messages[name] for name in labels if name in messages)):
                kind = f"category {entry['category']}"
                found.questions.append(Question(entry["question"], kind, project, project, evidence))
    return found


def _locomo_sessions(conversation: Json) -> Iterator[dict[str, Json]]:
    for name in sorted(filter(re.compile(r"session_\d+").fullmatch, conversation), key=lambda key: (len(key), key)):
        held = datetime.strptime(conversation[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        records = {}
        for turn in conversation[name]:
            picture = f" [image: {caption}]" if (caption := turn.get("blip_caption")) else ""
            records[turn["dia_id"]] = {
                "kind": "user_text" if turn["speaker"] == conversation["speaker_a"] else "assistant_text",
                "text": f"{turn['speaker']}: {turn['text']}{picture}",
                "speaker": turn["speaker"],
                "timestamp": held.isoformat(),
            }
        yield records


def read_beam(data: Path) -> LabelledSet:
    found = LabelledSet()
    for chat in sorted(data.glob("beam/*/chat.json")):
        project = f"beam-{chat.parent.name}"
        messages = found.add_conversation(project, map(_beam_session, json.loads(chat.read_bytes())))
        for ability, probes in json.loads(next(chat.parent.rglob("probing_questions.json")).read_bytes()).items():
            for probe in probes:
                # An id that names no message is evidence that can't be found.
                labels = dict.fromkeys(_numbers_in(probe.get("source_chat_ids")))
                if evidence := tuple(messages.get(label, Message(label, 0)) for label in labels):
                    found.questions.append(Question(probe["question"], ability, project, project, evidence))
    return found


def _beam_session(batch: Json) -> dict[str, Json]:
    records, timestamp = {}, None
    for message in (message for turn in batch["turns"] for message in turn):
        if not timestamp and (day := message.get("time_anchor")):
            timestamp = datetime.strptime(day, "%B-%d-%Y").replace(tzinfo=UTC).isoformat()
        text, _, _generator_note = message["content"].partition(" ->-> ")
        records[str(message["id"])] = {"kind": f"{message['role']}_text", "text": text}
    return {label: record | {"timestamp": timestamp} for label, record in records.items()}


def _numbers_in(nested: Any) -> list[str]:
    if isinstance(nested, dict | list):
        members = nested.values() if isinstance(nested, dict) else nested
        return [number for member in members for number in _numbers_in(member)]
    return [] if nested is None else [str(nested)]


def read_coding(data: Path) -> LabelledSet:
    rows = map(json.loads, (data / "coding-questions.jsonl").read_text().splitlines())
    patterns = [f"transcripts/{agent}/{folder}" for agent, folders in TRANSCRIPTS.items() for folder in folders]
    return LabelledSet(
        [Question(row["question"], row["kind"], "coding", row["file"], needles=tuple(row["needles"])) for row in rows],
        transcripts={"coding": [path.absolute() for pattern in patterns for path in data.glob(pattern)]},
    )


def read_histories(data: Path) -> LabelledSet:
    found = LabelledSet()
    for row in map(json.loads, (data / "histories/questions.jsonl").read_text().splitlines()):
        name = row["history"]
        found.questions.append(Question(row["question"], row["kind"], name, name, needles=tuple(row["needles"])))
        found.transcripts[name] = [(data / "histories" / name).resolve()]
    return found


READERS = {"locomo": read_locomo, "beam": read_beam, "coding": read_coding, "histories": read_histories}


def read_sets(data: Path, names: Iterable[str] = READERS) -> dict[str, LabelledSet]:
    try:
        sets = {name: READERS[name](data) for name in names}
    except FileNotFoundError as error:
        raise SystemExit(f"{error.filename} is missing.") from None
    if empty := [name for name, labelled in sets.items() if not labelled.questions]:
        raise SystemExit(f"{data} holds no questions for {', '.join(empty)}.")
    return sets

"""The signals that need no look at a passage's content: who said it and when, and what kind of passage it is."""

from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from service.passages.genres import Genre
from service.passages.traits import Trait
from service.passages.voices import Voice
from service.search.haystack.table import PassageTable, moment
from service.search.scoring.columns import Column, Signals
from service.search.understanding.cues import Cue
from service.search.understanding.query import Query

TOLD_WITHIN = timedelta(days=7)  # what happened on a day is often told of a little later
FADED_AFTER = 6 * TOLD_WITHIN


def priors(table: PassageTable, query: Query, speakers: list[int], match: Column) -> Signals:
    """`speakers` are those that the query names, and `match` is how well each passage matches it, from 0 to 1."""
    return _who_spoke(table, query, speakers, match) | _genre(table, query) | _wording(table, query)


def nearness_in_time(said_at: NDArray[np.int64], query: Query) -> Column:
    """1 for what was said within a period that the query names, fading towards 0 for what was said after it."""
    nearness = np.zeros(len(said_at), np.float32)
    told_within, faded_after = TOLD_WITHIN // timedelta.resolution, FADED_AFTER // timedelta.resolution
    for start, end in query.periods:
        (rows,) = ((said_at >= moment(start)) & (said_at < moment(end) + faded_after)).nonzero()
        late = np.maximum(said_at[rows] - moment(end), 0) / told_within
        nearness[rows] = np.maximum(nearness[rows], np.exp(-late, dtype=np.float32))
    return nearness


def _who_spoke(table: PassageTable, query: Query, speakers: list[int], match: Column) -> Signals:
    named = np.zeros(len(table))
    for speaker in speakers:  # a question is mostly about the first person that it names
        named[table["speaker"] == speaker] = 1 if speaker == speakers[0] else 0.6
    user = table.is_in(Voice.USER)
    return {
        # A strong match needs little help from who said it.
        "named_speaker": named * (1 - match / 2),
        "own_words": user * (len(query.cues & {Cue.ABOUT_ME, Cue.MY_PAST}) / 2) * np.sqrt(match),
        "own_wish": user & table.is_of(Genre.MESSAGE) & (Cue.MY_WISH in query.cues),
        "standing_rule": (user & table.has(Trait.RULE)) * (1 if Cue.ADVICE in query.cues else 0.3),
        "scripted": table.has(Trait.SCRIPTED),
    }


def _genre(table: PassageTable, query: Query) -> Signals:
    return {
        "tool": table.is_tool,
        "command_asked_for": table.is_of(Genre.COMMAND) & (Cue.METHOD in query.cues),
        "output_asked_for": (table.is_of(Genre.OUTPUT) | table.is_of(Genre.FAILURE)) & (Cue.OUTPUT in query.cues),
        "remark": table.is_of(Genre.REMARK),
        "outcome": table.is_of(Genre.OUTCOME),
    }


def _wording(table: PassageTable, query: Query) -> Signals:
    length = np.log1p(np.minimum(table["chars"] + table["omitted_chars"], 20_000) / 1000)
    is_message = table.is_of(Genre.MESSAGE)
    return {
        "summary_asked_for": table.is_in(Voice.ASSISTANT) & (table["piece"] == 0) & (Cue.SUMMARY in query.cues),
        "event": is_message & table.has(Trait.EVENT),
        "time_asked_for": table.has(Trait.TIME) & (Cue.TIME in query.cues),
        "cause_asked_for": table.has(Trait.CAUSE) & (Cue.CAUSE in query.cues),
        "names": (is_message & table.has(Trait.NAME)) * (1 if Cue.NAME in query.cues else 0.3),
        # Very short and very long passages both rank lower, but a plan or an agent's account earns its length back.
        "substance": np.log1p(np.minimum(table["chars"], 400) / 50),
        "long_message": length,
        "long_account": length * (table.is_of(Genre.PLAN) | table.is_of(Genre.OUTCOME) | table.is_of(Genre.REMARK)),
        "continuation": table["piece"] > 0,
    }

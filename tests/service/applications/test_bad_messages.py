"""`/v2/messages` refuses a message or takes it, however it is damaged, in linear time."""

from contextlib import suppress

import pytest
from marshmallow import ValidationError

from service.api.schemas.applications import Messages
from tests.support.damage import MISSING, ODD_VALUES, places_in, replaced, serve
from tests.support.timing import takes_linear_time

MESSAGES = [
    {"role": "user", "name": "Ana", "timestamp": 1772400000, "content": [{"type": "text", "text": "I'm vegan."}]},
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}]},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "2", "name": "edit", "input": {"path": "a.py"}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "2", "content": "No", "is_error": True}]},
    {"role": "model", "parts": [{"text": "Done."}]},
    {"type": "function_call_output", "call_id": "1", "output": [{"type": "output_text", "text": "a.py"}]},
]


@pytest.mark.parametrize("message", MESSAGES)
def test_no_damage_crashes_the_route_or_its_jobs(message):
    assert Messages().deserialize([message])
    for place, _ in places_in([message]):
        for odd in [MISSING, *ODD_VALUES] if place else ():
            with suppress(ValidationError):
                serve(Messages().deserialize(replaced([message], place, odd)))


@pytest.mark.parametrize("unit", ["<backstory-brief></", "\x1b[", ";base64,a", "I'm a ", {"text": "a"}, [[]]])
def test_a_long_message_takes_linear_time(unit):
    def serving(count):
        content = unit * count if isinstance(unit, str) else [{"type": "text", "text": [unit] * count}]
        return lambda: serve(Messages().deserialize([{"role": "user", "content": content}]))

    assert takes_linear_time(serving, 2000)

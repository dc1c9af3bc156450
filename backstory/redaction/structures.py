"""Secrets in JSON values, where a name and its value are separate strings."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import Any

from backstory.redaction.formats import PRIVATE_IN_A_JWK, without_header_secrets
from backstory.redaction.names import name_in
from backstory.redaction.rules import MARK, Span, replaced, unused_key
from backstory.redaction.scanning import secret_spans, without_secrets
from backstory.redaction.values import is_secret

SHORTEST_ONE_WORD_SECRET = 20
# The keys that hold a setting's name in `{"name": "DB_PASSWORD", "value": "..."}`, by the key that holds its value.
_NAMED_BY = {
    "value": ("name", "key"),
    "Value": ("Name", "Key", "OptionName"),
    "ParameterValue": ("ParameterKey", "ParameterName"),
}
_MESSAGES = ("text", "tool_result", "content")
_BETWEEN_ARGUMENTS = '", "'


def json_without_secrets(value: Any) -> tuple[Any, int]:
    if isinstance(value, str):
        return without_secrets(value, is_message=True)
    cleaner = _Cleaner()
    return cleaner.clean(value), cleaner.found


class _Cleaner:
    def __init__(self) -> None:
        self.found = 0

    def clean(self, item: Any) -> Any:
        if isinstance(item, str):
            return self._text(item)
        if isinstance(item, dict):
            return self._object(item)
        if isinstance(item, list):
            members = [self.clean(member) for member in item]
            return self._arguments(members) if _is_command_line(members) else members
        return item

    def _text(self, text: str, *, is_message: bool = False) -> str:
        if len(text) < SHORTEST_ONE_WORD_SECRET and text.isidentifier():  # As most keys and labels are.
            return text
        text, count = without_secrets(text, is_message=is_message)
        self.found += count
        return text

    def _object(self, members: dict[Any, Any]) -> dict[Any, Any]:
        copy: dict[Any, Any] = {}
        for key, member in members.items():
            if key in _MESSAGES and isinstance(member, str):
                copy[key] = self._text(member, is_message=True)
            elif not isinstance(key, str) or (len(key) < SHORTEST_ONE_WORD_SECRET and _says_nothing(key)):
                copy[key] = self.clean(member)
            else:
                new_key = key if (cleaned := self._text(key)) == key else unused_key(cleaned, members, copy)
                copy[new_key] = self._named(_label(key, members) if key in _NAMED_BY else key, member)
        if "args" in copy and isinstance(program := copy.get("command"), str) and _is_command_line(copy["args"]):
            copy["args"] = self._arguments([program, *copy["args"]])[1:]
        if "kty" in copy:
            private = [key for key in PRIVATE_IN_A_JWK if isinstance(copy.get(key), str) and copy[key] != MARK]
            copy.update(dict.fromkeys(private, MARK))
            self.found += len(private)
        return copy

    def _named(self, label: str, member: Any) -> Any:
        if not (name := name_in(label)):
            return self.clean(member)
        if isinstance(member, list):  # As headers and query strings are parsed.
            return self.clean([self._named(label, each) if isinstance(each, str) else each for each in member])
        if isinstance(member, dict) and isinstance(member.get("value"), str):  # As Terraform writes its outputs.
            return self.clean(member | {"value": self._named(label, member["value"])})
        if name.is_header and isinstance(member, str):
            member, count = without_header_secrets(name.word, member)
            self.found += count
        elif type(member) in (str, int) and is_secret(name, str(member), literal=isinstance(member, str)):
            self.found += 1
            return MARK
        return self.clean(member)

    def _arguments(self, arguments: list[str]) -> list[str]:
        """Read the list as a program's source would spell it, and take each secret out of its own argument."""
        starts = list(accumulate((len(each) + len(_BETWEEN_ARGUMENTS) for each in arguments), initial=1))
        spans: list[list[Span]] = [[] for _ in arguments]
        for start, end in secret_spans(f'"{_BETWEEN_ARGUMENTS.join(arguments)}"'):
            number = bisect_right(starts, start) - 1
            if 0 <= number < len(arguments) and end - starts[number] <= len(arguments[number]):
                spans[number].append((start - starts[number], end - starts[number]))
                self.found += 1
        return [replaced(each, its_spans, MARK) for each, its_spans in zip(arguments, spans, strict=True)]


@lru_cache(maxsize=1024)
def _says_nothing(key: str) -> bool:
    """As most keys do, and the same few come again and again."""
    return key.isidentifier() and key not in _NAMED_BY and not name_in(key)


def _label(key: str, members: dict[Any, Any]) -> str:
    return next((members[naming] for naming in _NAMED_BY[key] if isinstance(members.get(naming), str)), key)


def _is_command_line(members: object) -> bool:
    if not isinstance(members, list):
        return False
    return all(isinstance(each, str) for each in members) and any(each.startswith("-") for each in members)

"""The spellings of a record's time."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LATEST_EPOCH_SECONDS = 1e11  # A larger number counts thousandths, millionths or billionths.
FAR_FUTURE = 2200

# Read as epochs, these would lie in the 1970s or centuries ahead.
_DIGITS_OF_A_DATE = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6}|\d{9})")
_EPOCH = re.compile(r"\d{9,20}(?:\.\d+)?|\d(?:\.\d+)?E\+\d\d")
_AS_IN_EMAIL = re.compile(r"(?:[A-Z]{3}, )?\d\d? [A-Z]{3} \d{4} [\d:]+ (?:GMT|[+-]\d{4})")


def moment_of(time: object) -> datetime:
    """Read ISO 8601, RFC 2822 or an epoch, or raise ValueError. A time without a zone is taken as UTC."""
    text = str(time).strip().upper()
    try:
        if digits := _DIGITS_OF_A_DATE.fullmatch(text):
            moment = datetime.fromisoformat(f"{digits[1]}T{digits[2][:6]}")
        elif _EPOCH.fullmatch(text):
            moment = _from_epoch(float(text))
        elif _AS_IN_EMAIL.fullmatch(text):
            moment = parsedate_to_datetime(text)
        else:
            moment = datetime.fromisoformat(text.replace("/", "-").removesuffix(" UTC"))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise ValueError(error) from None


def _from_epoch(number: float) -> datetime:
    while number > LATEST_EPOCH_SECONDS:
        number /= 1000
    moment = datetime.fromtimestamp(number, UTC)
    if moment.year >= FAR_FUTURE:
        raise ValueError("It is some other kind of number.")
    return moment

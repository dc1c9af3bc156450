"""Where import and the hooks keep their notes, queues and log."""

from pathlib import Path

from backstory.errors import BackstoryError
from backstory.home import home_folder


def capture_folder() -> Path:
    folder = home_folder() / "capture"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BackstoryError(f"{folder} can't be made ({error.strerror}). Set BACKSTORY_HOME.") from None
    return folder

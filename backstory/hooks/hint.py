"""The line that an agent gets when its command runs into a known pitfall."""

from pathlib import Path
from typing import Any

from backstory.hooks.asking import text_from_server
from backstory.machine.projects import project_of
from backstory.redaction import redact

SENT_CHARS = 4000  # of each end of the output, which is all that the server reads


def hint_for(command: str, output: str, folder: Path, *, failed: bool) -> str:
    if not (command.strip() and output.strip()) or (project := project_of(folder)) is None:
        return ""
    # Redaction comes before cutting, since half a secret would not be recognised.
    command, output = redact(command), redact(output)
    ends = output if len(output) <= 2 * SENT_CHARS else f"{output[:SENT_CHARS]}\n{output[-SENT_CHARS:]}"
    request: dict[str, Any] = {"project_id": project, "command": command[:SENT_CHARS], "output": ends, "failed": failed}
    return text_from_server("/v2/hints", request)

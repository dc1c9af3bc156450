"""Claude Code moves a tool's long output to the session's `tool-results/` folder, and leaves a preview in its place."""

import json
import re
from contextlib import suppress
from pathlib import Path

from backstory.common.records import text_of
from backstory.transcripts.source import MAX_ITEM_BYTES

_NOTICE = re.compile(
    r"(?:Exit code -?\d+\n)?(?:<persisted-output>\s*Output too large|Error: result \(.{1,60}\) exceeds maximum)"
    r".{0,1000}?[/\\]tool-results[/\\]([\w-][\w.-]{0,200}\w)"
)


def whole_output(preview: str, transcript: Path) -> str:
    """Return the output that the preview stands for, or the preview if it is whole or its file is gone."""
    if not (notice := _NOTICE.match(preview)):
        return preview
    # Any tool can print such a notice, so only the file's name is taken from it.
    of_a_subagent = (folder.parent for folder in transcript.parents[:3] if folder.name == "subagents")
    file = next(of_a_subagent, transcript.with_suffix("")) / "tool-results" / notice[1]
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_ITEM_BYTES:
        return preview
    output = file.read_text("utf-8", "replace")
    if file.suffix == ".json":  # An MCP tool's blocks of content.
        with suppress(ValueError, RecursionError):
            return text_of(json.loads(output)) or output
    return output

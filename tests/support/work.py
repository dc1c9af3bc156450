"""Made-up coding sessions, as records."""

from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
TOP = "/home/ana/code/api"


class Work:
    """Each method adds records a minute apart, and returns the session, so that calls can be chained."""

    def __init__(self, request="Please mend the export job.", day=0, top=TOP, **first):
        self.records, self.now = [], START + timedelta(days=day)
        self.asked(request, cwd=top, **first)

    def add(self, kind, **fields):
        self.now += timedelta(minutes=1)
        self.records.append({"kind": kind, "timestamp": self.now.isoformat(), **fields})
        return self

    def asked(self, text, **fields):
        return self.add("user_text", text=text, **fields)

    def said(self, text):
        return self.add("assistant_text", text=text)

    def used(self, tool, arguments, output="ok", failed=False):
        call_id = f"t{len(self.records)}"
        self.add("tool_call", tool_name=tool, tool_input=arguments, tool_use_id=call_id)
        return self.add("tool_result", tool_result=output, tool_use_id=call_id, is_error=failed)

    def ran(self, command, output="ok"):
        return self.used("Bash", {"command": command}, output)

    def failed(self, command, output):
        return self.used("Bash", {"command": command}, f"Exit code 1\n{output}", failed=True)

    def edited(self, path, new, old="", failed=False):
        path = path if path.startswith("/") else f"{self.records[0]['cwd']}/{path}"
        return self.used("Edit", {"file_path": path, "old_string": old, "new_string": new}, failed=failed)

    def send(self, caller, uid, **options):
        answer = caller.ingest(uid, self.records, **options)
        assert answer["state"] == "committed", answer
        return self

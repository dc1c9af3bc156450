"""The `backstory` command."""

import sys


def main() -> None:
    # An agent waits for its hooks on every turn, and importing click would be much of that wait.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from backstory.hooks.entry import run_hook

        run_hook(sys.argv[2:])

    if sys.platform == "win32":
        # A pipe gets the system's old code page there, which lacks most of the characters that sessions hold.
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)  # type: ignore[union-attr]

    from backstory.cli import cli

    cli(prog_name="backstory")


if __name__ == "__main__":
    # `python -m` puts the working folder on the path, and the user's own `service` or `tasks` may be there.
    if not sys.flags.safe_path:
        del sys.path[0]
    main()

"""The `backstory` command."""


def main() -> None:
    from backstory.cli import cli

    cli(prog_name="backstory")


if __name__ == "__main__":
    main()

"""What can go wrong on the agent's side."""


class BackstoryError(Exception):
    """A failure whose message is fit to show to the user."""


class Unreachable(BackstoryError):
    """No server answered, retries included."""


class Refused(BackstoryError):
    """The server turned the request down. `error_class` is the refusal's class, such as `forbidden_scope`."""

    def __init__(self, error_class: str, detail: str, retry: str = "never") -> None:
        super().__init__(f"{detail} ({error_class})")
        self.error_class = error_class
        self.detail = detail
        self.retry = retry

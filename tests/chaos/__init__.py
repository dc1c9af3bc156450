"""The fault campaign. `python -m tests.chaos --help` says how to run it at length."""

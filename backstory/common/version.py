"""The version of both packages, `backstory` and `backstory-client`. Their builds read it from here."""

VERSION = "0.1.0"

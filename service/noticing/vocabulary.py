"""What is generally known about command-line programs: which only look, and which build or test."""

import posixpath
import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise


class Purpose(StrEnum):
    """In the order in which a newcomer would need them."""

    INSTALL = "Install"
    BUILD = "Build"
    TEST = "Test"
    LINT = "Lint"
    TYPE_CHECK = "Type-check"
    FORMAT = "Format"
    GENERATE = "Generate"
    RUN = "Run"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NOISE = _set("echo printf true false sleep set exit done fi for while } [ [[ test : wait trap local read")
INSPECTORS = _set(
    """ls cat head tail grep egrep rg find fd sed awk wc pwd which type file stat tree diff jq yq sort uniq cut tr nl od
    xxd hexdump less du df ps pgrep lsof date printenv whoami uname realpath readlink basename dirname xargs tee"""
)

# What these complain of is the request or query of the moment.
PROBES = _set("curl wget http sqlite3 psql mysql redis-cli")
# With one of these among its first words, any program only answers a question.
QUESTIONS = _set(
    "help view list ls show status log logs diff ps info which doctor search describe inspect rev-parse remote"
)

# These run whatever the next words name.
RUNNERS = _set(
    """npm pnpm yarn bun npx bunx pnpx deno node make just task mage go cargo uv uvx poetry pipenv pdm hatch pixi pip
    pip3 python python3 mvn mvnw gradle gradlew sbt dotnet mix bundle rake rails composer php swift xcodebuild flutter
    dart zig cmake meson ninja bazel stack cabal lein turbo nx docker-compose terraform mise sail rspec tofu helm ant"""
)
_USUAL_SUBCOMMANDS = _set("build test lint check fmt format generate dev serve")  # of any other program
_TAKE_ANY_SCRIPT = _set("make just task mage rake")
_RUN_THE_PRODUCT = _set("cargo dotnet swift")  # with `run`, whose arguments are the product's own
_NOT_ABOUT_THE_PROJECT = _set(
    "--version -V --help -h add remove uninstall get list ls view info why show doc env version init"
)
_INTERPRETER = re.compile(r"python[\d.]*|node|bash|sh|bun|ruby|php|deno")
_GIVES_A_PROGRAM = _set("-c -e --eval -p -r -")
# In the order in which they are tried: `lint:fix` formats, and `test:build` tests.
_PURPOSE_WORDS = {
    Purpose.FORMAT: _set("fix write fmt format prettier black gofmt goimports rustfmt isort pint swiftformat"),
    Purpose.TYPE_CHECK: _set("typecheck tsc types mypy pyright ty phpstan"),
    Purpose.TEST: _set(
        "test tests pytest unittest jest vitest mocha rspec phpunit tox nox ctest nextest e2e verify bats"
    ),
    Purpose.LINT: _set(
        """lint ruff eslint biome clippy vet flake8 pylint rubocop markdownlint shellcheck check analyze precommit knip
        detekt ktlint checkstyle"""
    ),
    Purpose.GENERATE: _set("generate gen codegen migrate"),
    Purpose.BUILD: _set("build compile package assemble"),
    Purpose.INSTALL: _set("install sync ci tidy restore"),
    Purpose.RUN: _set("dev start serve runserver"),
}
_TOOLS = _set(
    """pytest jest vitest mocha rspec phpunit tox nox ctest tsc mypy pyright ruff eslint biome prettier black isort
    flake8 pylint rubocop gofmt golangci-lint markdownlint shellcheck pre-commit pint phpstan bats knip swiftformat"""
)


def purpose_of(words: Sequence[str]) -> Purpose | None:
    """What a command does for the project, or None if it is not one of the project's."""
    names = [posixpath.basename(word) for word in words[:2]]
    if not names or names[0] in INSPECTORS or names[0] in ("git", "gh") or _NOT_ABOUT_THE_PROJECT.intersection(words):
        return None
    if any(is_an_interpreter(word) and option in _GIVES_A_PROGRAM for word, option in pairwise(words)):
        return None
    script = words[1] if is_an_interpreter(words[0]) and words[1:] else words[0]
    is_own_script = script.startswith(("./", "scripts/", "bin/", "tools/")) and script != "./..."
    # The second word counts too, since people put wrappers of their own in front.
    is_known = RUNNERS.intersection(names) or _TOOLS.intersection(names) or "compose" in names
    has_a_usual_subcommand = _USUAL_SUBCOMMANDS.intersection(words[1:2]) and RUNNERS.isdisjoint(words[2:3])
    if not (is_own_script or is_known or has_a_usual_subcommand):
        return None
    if names[0] in _RUN_THE_PRODUCT and names[1:] == ["run"]:
        return Purpose.RUN
    telling = [word for word in words[:7] if word in ("--fix", "--write") or not (word.startswith("-") or "/" in word)]
    named = {part for word in [posixpath.basename(script), *telling] for part in _parts_of(word)}
    if "check" not in telling:  # A script such as `licences:check` may check anything.
        named -= {"check"}
    if known := next((purpose for purpose, signs in _PURPOSE_WORDS.items() if signs & named), None):
        if known is Purpose.FORMAT and "--check" in words:
            return Purpose.LINT
        # Installing one named package is an errand, not how the project is set up.
        is_errand = known is Purpose.INSTALL and words[-1] not in _PURPOSE_WORDS[known] and words[-1][0] not in "-."
        return None if is_errand and "-r" not in words else known
    if names[0] == "make" and all(word[0] == "-" for word in words[1:]):
        return Purpose.BUILD
    runs_a_script = names[0] in _TAKE_ANY_SCRIPT or (
        names[0] in ("npm", "pnpm", "yarn", "bun", "mise") and ("run" in words or ":" in names[-1])
    )
    return Purpose.RUN if runs_a_script or is_own_script or ("compose" in names and "up" in words) else None


def _parts_of(name: str) -> list[str]:
    """As in `test:unit`, or Gradle's `testDebug`. A name that begins with a capital is a class's or a file's."""
    name = re.sub(r"type-?[cC]heck|svelte-check|check-?[tT]ypes", "tsc", name).replace("pre-commit", "precommit")
    name = name.replace("spotlessApply", "format").replace("spotlessCheck", "lint")
    parts = re.split(r"[:_.-]", name)
    return [word.lower() for part in parts if part[:1].islower() for word in re.split(r"(?=[A-Z])", part)]


def is_an_interpreter(program: str) -> bool:
    return bool(_INTERPRETER.fullmatch(posixpath.basename(program)))

"""Knows a command that skips a check or destroys something. In doubt it does, as such a remedy is merely left out."""

import re

# `^(?>.*?word)` tries only a line's first such word. Trying each would take quadratic time, and find no more.
_SKIPS_A_CHECK = r"""
    --(?:force|admin|insecure|unsafe|dangerously|privileged|skip|disable|bypass|fake|deselect|trusted-host)
    | --allow-(?:dirty|staged|unauthenticated|unrelated|downgrades|insecure|root|no-)
    | --ignore(?!-case|d) | --no-?(?:verify|gpg|check|lint|test|audit|sandbox|strict|hooks|validat)
    | --break-system-packages | --legacy-peer-deps | --exit-zero | --passWithNoTests | --transpile-only | --cap-lints
    | --max-warnings[=\s][1-9] | fail-under=0 | -auto-approve | hooksPath | sslVerify | strict-ssl
    | (?:\b|_)(?:SKIP|DISABLE(?!D)|BYPASS|IGNORE|ALLOW)\w{0,40}= | \s-D[\w.]{0,40}(?:skip|ignore)
    | (?-i:INSECURE|NO_VERIFY|REJECT_UNAUTHORIZED|SAFETY_ASSURED)
    | (?:\bCI|HUSKY|LEFTHOOK|gpgsign|checking|verify|sumdb|-vet|-lock)=(?:0|false|no|off)\b
    | ^(?>.*?\bcurl\b).*\s-\w*k | ^(?>.*?\bcommit\b).*\s-\w?n\w?\b | ^(?>.*?\bclippy\b).*\s-A
    | ^(?>.*?\bgradlew?\b).*\s(?:-x|--exclude-task)\b | \bmake\s-i\b | \bpre-commit\suninstall
"""
_ACCEPTS_ANY_RESULT = r"""
    snapshots?[-_]?update | update[-_]?snapshot | INSTA_UPDATE | ^(?>.*?(?:test|jest)\b).*\s--?u(?:pdate)?(?:\s|$)
"""
_DESTROYS = r"""
    --hard | --accept-data-loss | \s-delete\b | chmod\s+(?:-R\s+)?[0-7]?[67][67][67]
    | (?:^|\s)(?:sudo|rmi?|rmdir|shred|dd|mkfs|p?kill|killall|kill-port|fuser|chown|truncate|dropdb|rimraf)(?:\s|$)
    | ^(?>.*?\bdown\b).*\s(?:-v|--volumes)\b | ^(?>.*?\bgit\b).*\s(?:-f|\+\S+)(?:\s|$)
    | ^(?>.*?\bgit\b).*\s(?:clean|restore|stash\s+clear|checkout\s+(?:\S+\s+)?(?:--|\.)|branch\s+-D)(?:\s|$)
    | \b(?:drop|delete|destroy|prune|purge|wipe|flush(?:all|db)?|reset|migrate:(?:re)?fresh|schema:load|flyway.?clean)\b
"""
_UNSAFE = re.compile(f"{_SKIPS_A_CHECK}|{_ACCEPTS_ANY_RESULT}|{_DESTROYS}", re.VERBOSE | re.IGNORECASE | re.MULTILINE)


def is_unsafe(command: str) -> bool:
    return bool(_UNSAFE.search(command))

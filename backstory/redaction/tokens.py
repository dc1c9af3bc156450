"""Tokens that are known by their shape, wherever they stand."""

import re
from collections.abc import Sequence

from backstory.redaction.rules import WORD_START, Rule, Span, compiled, matching
from backstory.redaction.values import JUDGED_CHARS, looks_random

_PLAIN = "[A-Za-z0-9]"
_URL_SAFE = r"[\w-]"
_BASE64 = r"[\w+/=-]"
_DOTTED = r"(?:[\w-]|\.(?=[\w-]))"

# The prefixes, the characters that follow them, and how many at least.
_SHAPES = [
    ("bst_", _URL_SAFE, 32),  # Backstory
    ("sk-", _URL_SAFE, 20),  # OpenAI, Anthropic and many that imitate them
    ("xai- gsk_ hf_ r8_ pplx- csk- fw_", _PLAIN, 24),  # xAI, Groq, Hugging Face, Replicate and other models' hosts
    ("nvapi- tvly- pcsk_ lsv2_ tgp_v1_ jina_", _URL_SAFE, 24),  # NVIDIA, Tavily, Pinecone, LangSmith, Together, Jina
    ("ghp_ gho_ ghu_ ghs_ ghr_", _PLAIN, 20),  # GitHub
    ("github_pat_", r"\w", 20),
    ("glpat- glrt- gldt- glptt- glcbt- gloas- glsoat- glagent- glft- glimt- glffct-", _DOTTED, 20),  # GitLab
    ("ATATT3 ATCTT3 ATBB", _BASE64, 28),  # Atlassian
    ("xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xapp- xwfp-", r"[\w%-]", 10),  # Slack
    ("sk_live_ sk_test_ rk_live_ rk_test_ sk_prod_", _PLAIN, 10),  # Stripe
    ("whsec_", _BASE64, 20),
    ("sq0atp- sq0csp- shpat_ shpss_ shpca_ shppa_", _URL_SAFE, 20),  # Square, Shopify
    ("AIza GOCSPX-", _URL_SAFE, 24),  # Google
    ("ya29. 1//0", _DOTTED, 20),
    ("SG.", _DOTTED, 20),  # SendGrid
    ("xkeysib- xsmtpsib-", _URL_SAFE, 30),  # Brevo
    ("hvs. hvb. hvr. dp.st. dp.pt. dp.sa. dp.ct.", _DOTTED, 20),  # Vault, Doppler
    ("ops_eyJ AGE-SECRET-KEY-1", _BASE64, 40),  # 1Password, age
    ("npm_ rubygems_", _PLAIN, 30),
    ("pypi-Ag", _URL_SAFE, 40),
    ("dckr_pat_ dckr_oat_ AKCp cmVmdGtu", _URL_SAFE, 20),  # Docker, Artifactory
    ("dop_v1_ doo_v1_ dor_v1_ sbp_ nfp_ rnd_ vcp_", _PLAIN, 24),  # DigitalOcean, Supabase, Netlify, Render, Vercel
    ("sb_secret_ pscale_tkn_ pscale_pw_ tskey- HRKU-", _URL_SAFE, 20),  # Supabase, PlanetScale, Tailscale, Heroku
    ("fo1_ fm2_ atlasv1.", _BASE64, 40),  # Fly, Terraform
    ("glsa_ glc_ sntrys_ sntryu_ NRAK- phx_", _BASE64, 24),  # Grafana, Sentry, New Relic, PostHog
    ("lin_api_ ntn_ figd_ PMAK- CCIPAT_ bkua_ pul- sqp_ squ_", _URL_SAFE, 30),  # Linear, Notion, Figma, and CI services
    ("rpa_ e2b_ napi_ cfut_ cfat_ pnu_ pnb_", _PLAIN, 32),  # RunPod, E2B, Neon, Cloudflare, Prefect
    ("AVNS_ npg_", _URL_SAFE, 12),  # The passwords of Aiven's and Neon's databases
    ("wandb_v1_ sgp_ tfp_ CFPAT- NRII- rdme_", _URL_SAFE, 30),  # W&B, Sourcegraph, Typeform, Contentful, and others
    ("ABSK AQVN EZAK", _BASE64, 35),  # Amazon Bedrock, Yandex, EasyPost
    ("hcaik_ FLWSECK- p8e- aio_ zpka_ mlsn.", _PLAIN, 28),  # Honeycomb, Flutterwave, Adobe, and others
    ("dt0c01. sl.u. sk.eyJ", _DOTTED, 40),  # Dynatrace, Dropbox, Mapbox
    ("fc-", "[0-9a-f]", 32),  # Firecrawl
    ("dapi", "[0-9a-f]", 32),  # Databricks
    ("key-", "[0-9a-f]", 32),  # Mailgun
    ("secret_", _PLAIN, 40),  # Notion
]
_AWS_KEY_ID = rf"{WORD_START}A[KS]IA[A-Z0-9]{{16}}(?![A-Za-z0-9])"
_AWS_SECRET_NEARBY = r"(?:(?<![\w+/])|(?<=\\[nt]))[A-Za-z0-9+/]{40}(?![\w+/=])"
# With both cases and a digit, unlike a hash. Not a path, nor the address of something on IPFS or Ethereum.
_LONE_KEY = r"""
    \n(?=[A-Za-z0-9+/]{32})(?!0x|Qm|12D3|\w*/[a-z]{3,}/)(?=\S*[a-z])(?=\S*[A-Z])(?=\S*\d)
    ([A-Za-z0-9+/]{32,128}+={0,2})[ \r]{0,4}+(?=\n|\Z)
"""
# Any other vendor's: a random string behind a prefix that says what it is, as `acme_live_` and `acme-pat-` do.
_TELLING_PREFIXES = [word + sign for word in ("live", "prod", "sk", "pat", "key", "api", "oauth") for sign in "_-"]
_AFTER_A_TELLING_PREFIX = rf"[A-Za-z]++[_-](?:[a-z0-9]{{1,8}}+[_-])?({_PLAIN}{{32,{JUDGED_CHARS}}}+)"
_BEFORE_A_TELLING_PREFIX = r"""
    (?:(?<![\w/.\\-])|(?<=\\[nrt])) (?:[A-Za-z0-9]{1,10}[_-]){0,2} (?:[a-z]{1,6}\d|sign|api)? \Z
"""
_LONGEST_MESSAGE_WITH_A_LONE_KEY = 2000
# `sk-estimator-doc-link` and `npm_config_registry` are names, and `ghp_xxxx` is an example.
_NAME_OR_EXAMPLE = r"(?:(?:[a-z]{1,15}\d{0,2}|[A-Z]{1,15}|\d{1,4})(?:[_.-]|\Z)){2,}\Z | .*(?:[xX]{8}|\*)"


def _is_generated(body: str) -> bool:
    return len(body) > JUDGED_CHARS or not compiled(_NAME_OR_EXAMPLE).match(body)


def _prefixed(prefixes: list[str], characters: str, fewest: int) -> Rule:
    pattern = rf"{WORD_START}(?:{'|'.join(map(re.escape, prefixes))})({characters}{{{fewest},}}+)"

    def find(text: str, position: int) -> Sequence[Span]:
        token = compiled(pattern).match(text, position)
        return [token.span()] if token and _is_generated(token[1]) else ()

    return Rule([prefix.lower() for prefix in prefixes], find)


def _behind_a_telling_prefix(text: str, position: int) -> Sequence[Span]:
    """It must have both cases, unlike the hash in a cache's key."""
    token = compiled(_AFTER_A_TELLING_PREFIX).match(text, position)
    if not token or token[1].islower() or token[1].isupper() or not looks_random(token[1]):
        return ()
    vendor = compiled(_BEFORE_A_TELLING_PREFIX).search(text, max(position - 30, 0), position)
    if not vendor or vendor[0].startswith(("pk_", "pub")):  # Such a key is meant to be published.
        return ()
    rest = compiled(f"{_URL_SAFE}++").match(text, token.end())
    return [(vendor.start(), (rest or token).end())]


def _around(clues: Sequence[str], before: str, after: str) -> Rule:
    """A token that has no prefix, but some other constant part, where `after` starts."""

    def find(text: str, position: int) -> Sequence[Span]:
        end = compiled(after).match(text, position)
        start = end and compiled(rf"{WORD_START}{before}\Z").search(text, max(position - 40, 0), position)
        return [(start.start(), end.end())] if start and end and looks_random(text[start.start() : end.end()]) else ()

    return Rule(clues, find)


def _aws_keys(text: str, position: int) -> Sequence[Span]:
    """The secret half has no prefix, but it seldom travels far from its id."""
    if not (key_id := compiled(_AWS_KEY_ID).match(text, position)):
        return ()
    nearby = compiled(_AWS_SECRET_NEARBY).finditer(text, key_id.end(), key_id.end() + 200)
    return [*(found.span() for found in nearby if looks_random(found[0]) and not found[0].islower()), key_id.span()]


def _telegram_token(text: str, position: int) -> Sequence[Span]:
    token = compiled(r"(?<=\d{8}):(AA[\w-]{30,}+)").match(text, position)
    return [token.span(1)] if token else ()


def lone_key(message: str) -> list[Span]:
    """A key that was pasted or printed on a line of its own. Several such lines are encoded data."""
    if len(message) > _LONGEST_MESSAGE_WITH_A_LONE_KEY:
        return []
    lines = list(compiled(_LONE_KEY).finditer("\n" + message))
    if len(lines) != 1 or not looks_random(lines[0][1]):
        return []
    return [(lines[0].start(1) - 1, lines[0].end(1) - 1)]


RULES = [
    *(_prefixed(prefixes.split(), characters, fewest) for prefixes, characters, fewest in _SHAPES),
    Rule(["akia", "asia"], _aws_keys),
    Rule(_TELLING_PREFIXES, _behind_a_telling_prefix),
    _around(["7q~", "8q~"], r"[\w~.-]{3}", r"\dQ~[\w~.-]{31,34}+(?![\w~])"),  # Microsoft Entra
    _around([f"-us{digit}" for digit in "123456789"], "[0-9a-f]{32}", r"-us\d\d?\b"),  # Mailchimp
    _around(["mta", "mte", "mti", "mtm", "mtq"], "", r"MT[\w-]{22,24}+\.[\w-]{6}\.[\w-]{27,40}+"),  # Discord
    Rule([":aa"], _telegram_token),
    matching(["eyj"], rf"{WORD_START}(?P<secret>eyJ[\w-]{{8,400}}+\.(?:eyJ|\.|[\w-]{{40}})[\w.-]{{8,}}+)"),  # JWT, JWE
    matching(["re_"], rf"{WORD_START}(?P<secret>re_{_PLAIN}{{8}}_{_PLAIN}{{24}})\b", looks_random),  # Resend
]

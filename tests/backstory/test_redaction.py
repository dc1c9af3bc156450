import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.redaction import MARK, redact, redact_json

RANDOM = "Zq81xT4mB7nW2kLp9RcV5dHs3JfY6gAe0UoX1iQw"
KEY_LINE = "MIIEvQ" + RANDOM + "+/" + RANDOM[:16]

# Each template has a place for the secret beside it.
LEAKS = [
    ("export DB_PASSWORD={}", "fake-Zq81x"),
    ("POSTGRES_PASSWORD: {}\n", "swordfish"),
    ("SMTP_PASS={} ./send", "k3;9x,Lq!"),
    ("password: {}", "hunter2"),
    ("db:\n  password: {}\n  port: 5432", "swordfish"),
    ("[client]\npassword={}\n", "swordfish"),
    ("PGPASSWORD={} psql", "SWORDFISH"),
    ("id {}.", "AKIA" + "QWERTYUIOPASDFGH"),
    ("use {}", "sk-" + "abcdefghij" * 3),
    ('password = "{}"', "correct horse battery"),
    ("{{'api_key': '{}'}}", "0f3a9c1e77"),
    ('os.environ["GITHUB_TOKEN"] = "{}"', RANDOM),
    ("aws_secret_access_key = {}", RANDOM + "/x"),
    ('SECRET_KEY = "{}"', "django-insecure-#k(2"),
    ("Server=db;Password={};Encrypt=true", "swordfish"),
    ("https://x.invalid/?access_token={}&page=2", RANDOM),
    ("mysql --password={} shop", "swordfish"),
    ("login --api-key {} --quiet", RANDOM),
    ("postgres://u:{}@db.invalid/x", "fakepw"),
    ("redis://:{}@cache.invalid", "p@ss#1"),
    ("curl -H 'Authorization: Bearer {}'", RANDOM),
    ("Authorization: Basic {}", "dXNlcjpmYWtlcHc="),
    ("Größe İİİ 连接池 {} ok", "sk-ant-api03-" + RANDOM),
    ("one\n{}\ntwo", "sk-proj-" + RANDOM),
    *[("use {} here", prefix + RANDOM) for prefix in ("ghp_", "github_pat_", "glpat-", "xoxb-", "hf_", "npm_", "AIza")],
    *[("use {} here", prefix + RANDOM) for prefix in ("sk_live_", "whsec_", "gsk_", "pypi-Ag")],
    ("id {}.", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("cookie {} set", f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}"),
    ("https://hooks.slack.com/services/{}", f"T01/B02/{RANDOM}"),
    ("key:\n{}\ndone", f"-----BEGIN RSA PRIVATE KEY-----\n{KEY_LINE}\nabc=\n-----END RSA PRIVATE KEY-----"),
    ("{}\n(output cut)", f"-----BEGIN OPENSSH PRIVATE KEY-----\n  2→{KEY_LINE}\n  3→{KEY_LINE}"),
]

HARMLESS = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "session 123e4567-e89b-12d3-a456-426614174000",
    'api_key = os.environ["KEY"]',
    "API_KEY=process.env.API_KEY",
    "def login(password: str, token: Optional[str] = None):",
    "connect(password=password, token=self.token)",
    "const token = await getToken();",
    "if password == other: pass",
    'password = input("Password: ") or getpass("Again: ")',
    "DB_PASSWORD=${DB_PASSWORD} TOKEN=$TOKEN secret: {{ vault.secret }}",
    "max_tokens=4096, token: 123456, sort_key=created_at2",
    "The password is stored hashed. A bearer token-based scheme follows the first pass: tokenise.",
    "pip install scikit-learn; class sk-estimator-doc-link-and-more; task-management-framework-2024",
    "http://localhost:8080/users/@me and postgres://user:${PASSWORD}@db/x",
    'secret: env.AUTH0_SECRET, token = base64.b64encode(raw), "cost_per_token": 0.000003',
    "class Login:\n    password: SecretStr\n    passphrase: bytes\n",
    "PWD=/home/dev/shop",
    '{"password": "Enter your password"}',
    'line.startswith("-----BEGIN PRIVATE KEY-----")',
    "pass --token to sign in, or --password and a name",
]


@pytest.mark.parametrize(("template", "secret"), LEAKS)
def test_a_secret_goes_and_its_surroundings_stay(template, secret):
    assert redact(template.format(secret)) == template.format(MARK)


@pytest.mark.parametrize(("template", "secret"), LEAKS)
def test_json_held_in_a_string_is_redacted_and_stays_json(template, secret):
    held = redact(json.dumps({"command": template.format(secret)}))
    assert json.loads(held) == {"command": template.format(MARK)}


@pytest.mark.parametrize("text", HARMLESS)
def test_prose_and_code_survive(text):
    assert redact(text) == text


def test_json_is_redacted_at_any_depth_in_pairs_and_in_keys():
    first, second = "ghp_" + RANDOM, "ghp_" + RANDOM[::-1]
    value = {"a": [{"password": "swordfish", "n": 1}], "headers": {"Authorization": "abc"}, first: 1, second: None}
    before = json.dumps(value)
    cleaned, count = redact_json(value)
    assert cleaned == {
        "a": [{"password": MARK, "n": 1}],
        "headers": {"Authorization": MARK},
        MARK: 1,
        f"{MARK} 3": None,
    }
    assert count == 4
    assert json.dumps(value) == before
    assert redact_json(cleaned) == (cleaned, 0)


PIECES = [
    *"\"'\\ \n=:@/-_.,;&${}()",
    *["password", "TOKEN", "secret", "api_key", "://", "sk-", "Bearer ", "--token ", "eyJ", "AKIA", "ghp_", MARK],
    *["-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "Authorization: Basic ", "word", "x1y2z3", RANDOM],
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_redacting_twice_changes_nothing_more(text):
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "unit",
    ["token=", 'token="', "pass=$", "sk-", "://a:", "eyJ-", "--token ", "bearer ", "-----BEGIN PRIVATE KEY-----"],
)
def test_repetitive_text_takes_linear_time(unit):
    def seconds(size):
        text = "@" + unit * (size // len(unit))
        started = time.process_time()
        redact(text)
        return time.process_time() - started

    # Twenty times the text would take four hundred times as long if a rule were quadratic.
    assert seconds(200_000) < 100 * max(seconds(10_000), 0.001)

import base64
import hashlib
import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.redaction import MARK, redact, redact_json
from tests.support.timing import takes_linear_time

RANDOM = "Zq81xT4mB7nW2kLp9RcV5dHs3JfY6gAe0UoX1iQw"
HEX = "0f3a9c1e77b24d58a6c0e9f1b3d57a24"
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
    ("(output cut)\n{}-----END PRIVATE KEY-----", f"{KEY_LINE}\n{KEY_LINE}\nabc=\n"),
    # Passwords that look like code, or hold signs.
    *[
        (template, secret)
        for template in ("DB_PASSWORD={}", "  DB_PASSWORD: {}\n", "password = {}\n", "run -e DB_PASS={} app")
        for secret in (
            *("Summer.Rain!2024", "(Xk9mQ2vL", "Xk9)m&;v", "[Xk9mQ2", "{Xk9mQ2", "<Xk9mQ2", "$ecr3t!Pw", "Xk9(m2#q"),
            *("correcthorse", "Tr0ub4dor&3", "a1,b2,c3", "it's4me", "Xk9mQ2)", "pässwörd1", "12345678", "Rain.2024"),
            *("Summer.Rain2024", "*Xk9mQ2", "=Xk9mQ2", "Xk9[m]Q2", "correct-horse-battery", "Xk9\\mQ2", "/Xk9/mQ2"),
        )
    ],
    ("DB_PASSWORD='{}'", ")Xk9 m"),
    ("DB_PASSWORD={}", RANDOM * 10),
    ("password: {}\n", "correct horse battery staple"),
    ("    12→password = {}\n    13→port = 1", "correcthorse"),
    ("app.properties:3:spring.datasource.password={}", "correcthorse"),
    ("[db]\r\npassword = {}\r\n", "correcthorse"),
    ("{{user: app, password: {}}}", "hunter2"),
    ("Server=db;Pwd={};User Id=app", "Xk9)m&v"),
    ("DB_PASSWORD=${{DB_PASSWORD:-{}}}", "swordfish"),
    # Names.
    *[(name + "={}", "swordfish") for name in ("DB_PASSWORD_PROD", "PASSWORD2", "DB_PW", "DB_PASSWORD_REPORTING")],
    *[(name + "={}", "swordfish") for name in ("MYSQL_PWD", "JWT_SECRET", "SSHPASS", "RABBITMQ_DEFAULT_PASS")],
    *[(name + "={}", HEX) for name in ("AZURE_OPENAI_KEY", "STRIPE_KEY_LIVE", "GITHUB_PAT", "API_TOKEN_CI", "KEY")],
    *[(name + "={}", HEX) for name in ("HASH_SALT", "API_KEYS", "//registry.invalid/:_authToken", "APP_CREDENTIALS")],
    ('dbPasswordProd = "{}"', "swordfish"),
    ('openaiKey: "{}"', RANDOM),
    ("Ocp-Apim-Subscription-Key: {}", HEX),
    ("auth: {{ user: 'app', pass: '{}' }}", "hunter2"),
    # Declarations and calls.
    *[
        (template, "Xk9mQ2vL7p")
        for template in (
            *('const apiKey: string = "{}";', 'password: Optional[str] = "{}"', 'var apiKey string = "{}"'),
            *('const API_KEY: &str = "{}";', 'char password[] = "{}";', '#define WIFI_PASSWORD "{}"'),
            *('token: str | None = "{}"', 'password = b"{}"', 'password = SecretStr("{}")', 'password := "{}"'),
            *("define('DB_PASSWORD', '{}');", 'os.getenv("DB_PASSWORD", "{}")', 'source.setPassword("{}")'),
            *("process.env.DB_PASSWORD || '{}'", 'if password == "{}":', "const apiKey =\n  '{}';"),
            *("page.fill('#password', '{}')", 'get(url, auth=("app", "{}"))', "'password' => '{}',"),
        )
    ],
    # Pairs, lists and markup.
    *[
        (template, "swordfish")
        for template in (
            *("- name: DB_PASSWORD\n  value: {}\n", '  7→- name: DB_PASSWORD\n  8→  value: "{}"'),
            *('{{"name": "DB_PASSWORD", "value": "{}"}}', "ParameterKey=DBPassword,ParameterValue={}"),
            *('<add key="DbPassword" value="{}"/>', "<password>{}</password>", "<db:Password>\n {}\n</db:Password>"),
            *("<password><![CDATA[{}]]></password>", "<key>Password</key>\n<string>{}</string>"),
            *('<property name="password">{}</property>', '["--password", "{}"]', "args:\n- --db-password\n- {}\n"),
            *('variable "db_password" {{\n  type = string\n  default = "{}"\n}}', "password: |\n  {}\n"),
            *("ENV X_PASSWORD {}", "setx DB_PASSWORD {}", "set -gx DB_PASSWORD {}", "requirepass {}\n"),
            *("**Password:** {}", "- **Password**: `{}`", "gh secret set DB_PASSWORD --body {}"),
            "gh secret set DEPLOY --body {}",
        )
    ],
    ("| Password | {} |", "Xk9mQ2vL"),
    # Sentences.
    ("the password is {}", "swordfish"),
    ("The password for the staging db is {}. Try it.", "Summer.Rain!2024"),
    ("my password's `{}`", "swordfish"),
    ("I changed the password to {}, sorry", "swordfish"),
    ("log in as ana with password {} and look", "hunter22"),
    ("the passphrase is {}", "correct horse battery staple"),
    ("my API key is {}", HEX),
    ("the token is {}", "Xk9mQ2vL7p"),
    ("use `{}` as the admin password", "Xk9mQ2vL7p"),
    ("Password for 'https://git.invalid': {}", "Xk9mQ2vL7p"),
    ("Enter password: {}\n", "swordfish"),
    ("host=db password={} dbname=shop", "swordfish"),
    ('password: str = Field(default="{}")', "swordfish"),
    ("- value: {}\n  name: DB_PASSWORD", "swordfish"),
    ('{{"Name": "DB_PASSWORD", "Type": "SecureString", "Value": "{}"}}', "swordfish"),
    ('get(url, cookies={{"session": "{}"}})', HEX),
    ("db.invalid:6001:shop:app:{}", "swordfish"),
    ("Here is the token: {}", RANDOM),
    ("use the key {} for now", RANDOM),
    # Files, headers and URLs.
    ("machine api.invalid login ana password {}", "swordfish"),
    ("machine api.invalid\n  login ana\n  password {}\n", "swordfish"),
    ("db.invalid:5432:shop:app:{}\n", "swordfish"),
    ("echo '*:*:*:app:{}' > .pgpass", "sword\\:fish"),
    ('{{"auths": {{"r.invalid": {{"auth": "{}"}}}}}}', "dXNlcjpmYWtlcHc="),
    ("    client-key-data: {}\n", "LS0tLS1CRUdJTi" + RANDOM * 30 + "=="),
    ("  url: {}\n", "cG9zdGdyZXM6Ly91OmZha2Vwd0BkYi94"),
    ("postgres://app:{}@db.invalid/x", "ab/cd+9="),
    ("amqp://app:{}@mq.invalid", "12/cd@9"),
    ("https://{}@git.invalid/x.git", HEX),
    ("app:{}@tcp(db:3306)/shop", "swordfish"),
    ("https://b.invalid/f?sv=2024&sig={}&se=1", RANDOM + "%3D"),
    ("https://b.invalid/f?X-Amz-Signature={}", HEX),
    ("https://maps.invalid/?key={}", HEX),
    ("Cookie: theme=dark; sessionid={}; lang=en", HEX),
    ("Set-Cookie: id={}; Path=/; HttpOnly", RANDOM),
    ("curl -b 'sid={}' x.invalid", "a8f3k2m9"),
    ("Authorization: {}", HEX),
    *[
        (template, "swordfish")
        for template in (
            *("CREATE ROLE app WITH LOGIN PASSWORD '{}';", "alter user app with password '{}'"),
            *("CREATE USER a IDENTIFIED BY '{}';", "ALTER USER a IDENTIFIED WITH caching_sha2_password BY '{}'"),
            *("CREATE LOGIN a WITH PASSWORD = N'{}'", "SET PASSWORD FOR 'a'@'%' = '{}'"),
            # Commands.
            *("curl -u ana:{} x.invalid", "curl -s \\\n  --user 'ana:{}' x.invalid", '["curl", "-u", "ana:{}"]'),
            *("mysql -u root -p{} shop", "mysqldump -p'{}' shop", "sshpass -p {} ssh -p 22 host"),
            "sshpass -v -p {} ssh host",
            *("docker login -u ana -p {}", "redis-cli -h cache -a {} ping", "sqlcmd -U sa -P '{}'"),
            *("echo {} | docker login --password-stdin", "openssl rsa -passin pass:{}", "keytool -storepass {}"),
            *("htpasswd -bc users ana {}", "ldapsearch -x -w {}", "mongosh -u ana -p {}"),
        )
    ],
    ("aws configure set aws_secret_access_key {}", RANDOM),
    *[("use {}.", prefix + RANDOM) for prefix in ("rk_live_", "xapp-1-", "xai-", "ya29.", "hvs.", "dop_v1_", "shpat_")],
    ("use {}.", f"SG.{RANDOM[:22]}.{RANDOM}"),
    ("open /#{} now", f"bst_-{RANDOM}_x"),
    # Arguments in lists, and programs that take a password by its place.
    *[
        (template, "marzipan")
        for template in (
            *('["mysql","-p","{}","shop"]', 'spawn("mysqldump", ["-u", "root", "-p", "{}"])', 'run("mysql", ["-p{}"])'),
            *('{{"command": "mysql", "args": ["-p", "{}"]}}', "command:\n  - redis-cli\n  - -a\n  - {}\n"),
            *('[\n  "sshpass",\n  "-p",\n  "{}",\n  "ssh"\n]', "lftp -u ana,{} host", "ssh-keygen -N '{}' -f id"),
            *("rabbitmqctl add_user app {}", "net user ana {} /add", "security unlock-keychain -p {} ci.keychain"),
            *("mc alias set s3 https://s3.invalid admin {}", "mysqladmin -u root password '{}'", "xfreerdp /p:{} /v:a"),
            *('getConnection(url, "app", "{}")', 'jwt.sign({{ id, role }}, "{}")', "btoa('ana:{}')"),
            *('Command::new("mysql").args(["-p", "{}"])', 'Command::new("sshpass").arg("-p").arg("{}")'),
            # Other spellings.
            *("DB_PASSWRD={}", "db.pswd={}", "Kennwort: {}\n", "mot_de_passe = '{}'", "ansible_become_pass: {}\n"),
            *("bindpw {}\n", "masterauth {}\n", '(setq smtp-password "{}")', '{{:user "a" :password "{}"}}'),
        )
    ],
    *[
        (template, "Gr33n!Otter")
        for template in ("mysql -u root -p {} shop", "enable secret 0 {}\n", "snmp-server community {} RO")
    ],
    *[
        (template, "4821")
        for template in (
            "CARD_PIN={}",
            "pin: {}\n",
            'userPin = "{}"',
            '{{"pinCode": "{}"}}',
            "--pin {} -O",
            "my PIN is {}.",
        )
    ],
    ("HSM_SO_PIN={}", "x7Kq22"),
    ("BASIC_AUTH={}", "admin:Gr33n!Otter"),
    ("TOTP_SEED={}", "JBSWY3DPEHPK3PXPJBSW"),
    ("RECOVERY_CODE={}", "8f3k-29dm-x7q1"),
    ('SEED_PHRASE="{}"', "ripple lamp orbit canyon velvet tiger"),
    ("ana:{}:19000:0", f"$6$Zq81xT4m${RANDOM}"),
    ("admin:{}\n", f"$2y$10${RANDOM}"),
    ('{{"d":"{}","kty":"EC","x":"' + RANDOM + '"}}', RANDOM),
    ("Fernet(b'{}')", RANDOM + "abc="),
    ("https://x.invalid/?appid={}&q=a", HEX),
    *[("use {}.", prefix + RANDOM) for prefix in ("AVNS_", "glft-", "ABSK", "acme_live_", "pat-na1-", "signkey-prod-")],
    *[("use {} here", token) for token in (f"{HEX}-us14", f"abc8Q~{RANDOM[:34]}", f"MTA{RANDOM[:21]}.GxYz12.{RANDOM}")],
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
    "if not password:\n    continue\n",
    'gh secret set DEPLOY --body "$KEY"',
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
    '"jsonwebtoken": "^9.0.2", "js-tokens": "4.0.0", "next-auth": "5.0.0-beta.25", "password": "~1.2"',
    "connect(user=name, password=phrase)\n- name: A\n  value: plain\n- name: DB_PASSWORD\n",
    "self.password = password\npassword = new_password\npassword = form.password\npassword = hashed\n",
    "PASSWORD_MIN_LENGTH=12 DB_PASSWORD_FILE=/run/secrets/db TOKEN_URL=https://x.invalid/token",
    "const STORAGE_KEY = 'shop-cart-v2'; PUBLIC_KEY=" + RANDOM,
    "--- PASS: TestLogin2 (0.00s)\nPASS: test_v2_login",
    "the password is required, the password is wrong. If the password is empty, the token is expired.",
    "password: the user's password\n",
    '["username", "password", "email"]; type={shown ? "password" : "text"}',
    'parser.add_argument("--password", "-p")',
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password\n",
    "mysql -u root -p shop; mkdir -p out; docker run --name mysql -p 3306:3306 -u 1000:1000 mysql",
    "curl -u $USER:$TOKEN http://localhost:4873/@shop/ui http://localhost:4873/left-pad@1.3.0",
    "Set-Cookie: theme=dark; Path=/; Expires=Wed, 21 Oct 2026",
    "usage: login <password> <token>; a row is identified by 'id'",
    "key: 123e4567-e89b-12d3-a456-426614174000, cache key 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "src/auth/token.ts:5432:12: error TS2304: Cannot find name 'password'",
    "OPENAI_API_KEY=your-key-here GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxxxxxx API_KEY=<key> SECRET=$(cat file)",
    "privateKey: Uint8Array; const key = secp256k1.getPublicKey(privateKey); token: tokenV2,",
    '["mysql", "-p", "-h", "db"], ["mysql", "-p", password], ["run", "--name", "mysql", "-p", "3306:3306"]',
    "mysql -u root -p shop_v2; ssh-keygen -N '' -f id; net user ana /delete; jwt.sign(payload, secret)",
    "LED_PIN=13 GPIO_PIN=0x0400 PIN_LENGTH=1000 spin=1000 pin_memory=True pin: 1.2.3, pin to 2024, Pin-Priority: 1001",
    "SEED=12345 random_seed: 20240101123456 recovery_code = generate() AUTH=oauth2/google, costs $2y or $1$2",
    f'{{"kty":"RSA","n":"{RANDOM}"}} {{"d":"{RANDOM}"}} pk_live_{RANDOM} task_{RANDOM} cache_key_{HEX}',
    '{"password": "密码"} 密码: 请输入密码',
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


@pytest.mark.parametrize("name", ["密码\uff1a", "密码是", "Пароль: ", "contraseña=", "パスワードは", "비밀번호: "])
def test_a_password_is_known_by_its_name_in_another_script(name):
    assert redact(f"{name}Gr33n!Otter") == f"{name}{MARK}"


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


@pytest.mark.parametrize(
    "shape",
    [
        lambda secret: {"env": [{"value": secret, "name": "DB_PASSWORD"}, {"name": "PORT", "value": "5432"}]},
        lambda secret: {"ParameterKey": "DBPassword", "ParameterValue": secret},
        lambda secret: {"args": ["login", "--password", secret, "--quiet"]},
        lambda secret: {"command": ["mysql", "-u", "root", f"-p{secret}", "shop"]},
        lambda secret: {"command": ["mysql", "-p", secret], "servers": [{"command": "mysql", "args": ["-p", secret]}]},
        lambda secret: {"kty": "oct", "k": secret, "CARD_PIN": secret, "pin": 13, "密码": secret},
        lambda secret: {"command": ["curl", "-u", f"ana:{secret}", "x.invalid"]},
        lambda secret: {"headers": {"Set-Cookie": [f"sid={secret}; Path=/"], "X-Api-Key": [secret]}},
        lambda secret: {"db_password": {"sensitive": True, "value": secret}},
        lambda secret: {"DB_PASSWORD_PROD": secret, "jsonwebtoken": "^9.0.2", "input_tokens": 123456789012},
    ],
)
def test_a_name_and_its_value_may_be_separate_strings(shape):
    assert redact_json(shape("Xk9mQ2vL7p"))[0] == shape(MARK)
    assert redact_json(shape(MARK)) == (shape(MARK), 0)


def test_a_key_on_a_line_of_its_own_goes_but_ids_hashes_and_encoded_data_stay():
    record = {"text": f"try this one\n{RANDOM}\n", "tool_use_id": RANDOM, "tool_result": f"{KEY_LINE}\n{KEY_LINE}"}
    assert redact_json(record) == (record | {"text": f"try this one\n{MARK}\n"}, 1)
    assert redact(f"{HEX}\n") == f"{HEX}\n"


def test_an_aws_secret_key_is_known_by_the_id_beside_it():
    assert redact(f"ana,{'AKIA' + 'QWERTYUIOPASDFGH'},{RANDOM}\n") == f"ana,{MARK},{MARK}\n"


@given(st.binary(min_size=32, max_size=32))
def test_our_own_tokens_are_known(random):
    token = "bst_" + base64.urlsafe_b64encode(hashlib.sha256(random).digest()).decode().rstrip("=")
    assert redact(f"sign in with {token} please") == f"sign in with {MARK} please"


PIECES = [
    *"\"'\\ \n=:@/-_.,;&${}()",
    *["password", "TOKEN", "secret", "api_key", "://", "sk-", "Bearer ", "--token ", "eyJ", "AKIA", "ghp_", MARK],
    *["-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "Authorization: Basic ", "word", "x1y2z3", RANDOM],
    *["DB_PASSWORD=", " is ", "curl -u ", "mysql -p", "Cookie: sid=", "<password>", "</password>", "value: ", "sig="],
    *["<private>", "</private>", "h:5432:d:u:", "@tcp(", "IDENTIFIED BY ", "machine m password ", "|", "**", "`"],
    *["PIN=", "4821", '"mysql", "-p", ', "_live_", "密码是", "$2y$10$", "AUTH=a:", "secret 0 "],
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_redacting_twice_changes_nothing_more(text):
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "unit",
    [
        *("token=", 'token="', "pass=$", "sk-", "://a:", "eyJ-", "--token ", "bearer ", "-----BEGIN PRIVATE KEY-----"),
        *("key", "key_", "key=a.", "curl ", "cookie:a=", ":*:", "<password>", "password is ", "sig=", "-sig=a", "SG."),
        *("authorization:", "/cmVkaXM", "<private>", "<private a=", "-----END PRIVATE KEY", "machine a ", "bearer a"),
        *(
            '"mysql", ',
            "mysql\n- ",
            'kty":"EC"',
            "key-",
            "key_" + RANDOM,
            "$1$",
            "mysqli(",
            "pin=",
            "密码:",
            "8Q~",
            "MTA",
        ),
    ],
)
def test_repetitive_text_takes_linear_time(unit):
    assert takes_linear_time(lambda size: partial(redact, "@" + unit * (size // len(unit))), 2000, 20)


def test_a_password_on_the_line_below_its_name_goes_if_it_is_no_plain_word():
    assert redact("password:\n  Summer.Rain24!\nuser: app") == f"password:\n  {MARK}\nuser: app"


def test_a_password_may_begin_with_an_accented_letter():
    assert redact('password = "\u00dcberraschung!"') == f'password = "{MARK}"'

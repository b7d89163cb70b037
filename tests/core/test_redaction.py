import json
import string
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

from secjudge.core.redaction import MASK, mask, mask_all, mask_known, remember
from secjudge.cve.demo import DEMO_JOBS

BODY = "a1B2c3D4" * 5
# Joined here, so that secret scanners do not take this file for a leak.
PREFIXES = ["nvapi-", "sk-", "sk_live_", "sha256~", "ghp_", "github_pat_", "glpat-", "hf_", "xoxb-"]
SHAPES = [prefix + BODY for prefix in PREFIXES]
SHAPES += ["AKIA" + BODY[:16].upper(), "AIza" + BODY[:35], f"eyJ{BODY}.eyJ{BODY}.{BODY}"]
PIECES = st.sampled_from(
    [*SHAPES, "token", "Bearer ", "password", "=", ": ", '"', "\\", "\n", "://u:", "@", "İ", BODY]
)
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=12).map("".join)


@pytest.mark.parametrize("secret", SHAPES)
@pytest.mark.parametrize("around", ["{}", "key {} here", '"a\\n{}\\n"', "İß😀 ({})"])
def test_a_credential_is_masked_and_nothing_around_it(secret, around):
    assert mask(around.format(secret)) == around.format(MASK)


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("Authorization: Bearer {}.", "ya29.a0AfH6SMBx-long_value"),
        ('{{"Authorization": "Basic {}"}}', "dXNlcjpwYXNz"),
        ("postgres://admin:{}@db/x", "hunter2"),
        ("https://x.example/?access_token={}&page=2", BODY),
        ("export NGC_API_KEY={}", BODY),
        ("db.password = {}", "open_sesame"),
        ("DB_PASSWORD = {}", "open_sesame"),
        ("aws_secret_access_key = {}", "wJalr/K7MDENG+bPxRfiCY"),
        ('SECRET_KEY = "{}"', BODY),
        ('{{\\"client_secret\\": \\"{}\\"}}', BODY),
        ("password: '{}'", "S3cr3t!pa$$"),
        ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{BODY}\n{BODY}=\n"),
        ('"-----BEGIN PRIVATE KEY-----{}"', f"\\n{BODY}\\/{BODY}"),
    ],
)
def test_a_value_is_masked_by_what_names_it(around, secret):
    assert mask(around.format(secret)) == around.format(MASK)


QUOTED = [
    'password := "{}"',
    "password   =   '{}'",
    'private static final String DB_PASSWORD = "{}";',
    'password: str = "{}"',
    'var apiKey string = "{}"',
    'char passwd[] = "{}";',
    '#define PASSWORD "{}"',
    "'client_secret' => '{}',",
    'config["password"] = "{}"',
    '{{"user": "a", "dbPassword":"{}"}}',
    'connect(user="", password="{}")',
    'source.setPassword("{}");',
    'props.put("db.password", "{}");',
    'if (password == "{}") {{',
    'SECRET_KEY = b"{}"',
    'passphrase = """{}"""',
    "Don't commit password='{}' again",
    ':password => "{}"',
    'password =\n    "{}";',
    'String password = new String("{}");',
    'builder.password("{}").build()',
    'process.env.DB_PASSWORD || "{}"',
    'DBPASS="{}"',
    '<property value="{}" name="password"/>',
    "<name>db.password</name>\n  <value>{}</value>",
    '<Password Value="{}"/>',
    "password: &main {}",
    '<db user="a" password="{}"/>',
    '<property name="password" value="{}"/>',
    '{{"name": "DB_PASSWORD", "value": "{}"}}',
    "<password>{}</password>",
    '<entry key="db.password">{}</entry>',
    "<a:Password><![CDATA[{}]]></a:Password>",
    'run --password "{}" --fast',
    '["--password", "{}"]',
    "CREATE ROLE a WITH PASSWORD '{}';",
    "db:\n  password: {}\n  port: 1",
    "app.yaml:12:  password:    {} # for now",
    "password: |\n  {}\nport: 1",
    "- name: DB_PASSWORD\n  value: {}\n- name: B",
    "spring.datasource.password={}",
    "[db]\npassword = {}\n",
]
BARE = [
    "DB_PASSWORD={}",
    "export PGPASSWORD={} && psql",
    "docker run -e MYSQL_ROOT_PASSWORD={} mysql",
    "ENV API_TOKEN {}",
    "password:\n  {}\nport: 1",
    "keytool -storepass {} -list",
    "requirepass {}",
    "DB_PW={}",
    "java -Ddb.password={} -jar a.jar",
    "run --password {} --fast",
    "run --api-key={} --fast",
    "mysql -u root -p{} shop",
    "curl -u admin:{} localhost",
    "Server=db;Pwd={};Database=shop",
    "https://x.example/?password={}&page=2",
    "X-Api-Key: {}",
    "machine x login a password {}",
]
WORDS = [
    "Made4UpValue1x",
    "MadeUpHorseStaple",
    "madeupword",
    "M@de!up#2$%^*",
    "Пароль-мой",
    "ab(c9xyz",
    "a->b9!xyz",
]


@pytest.mark.parametrize("around", QUOTED + BARE)
def test_any_literal_under_a_secret_name_is_masked(around):
    for secret in WORDS + ["made up horse staple"] * (around in QUOTED):
        text, masked = around.format(secret), around.format(MASK)
        assert mask(text) == mask(masked) == masked
        assert json.loads(mask(json.dumps([text, "next"]))) == [masked, "next"]


@pytest.mark.parametrize("around", ["DB_PASSWORD={}", "password: {}", "run --password {} -v"])
@pytest.mark.parametrize("secret", ["summer(2024)", "$ecr3tW0rd", "x9${abc", "hunter"])
def test_a_password_that_looks_like_code_is_masked_where_no_code_stands(around, secret):
    assert mask(around.format(secret)) == around.format(MASK)


def test_the_default_of_a_variable_is_masked():
    assert mask("${DB_PASSWORD:-hunter}") == f"${{DB_PASSWORD:-{MASK}}}"


def test_a_number_is_masked_and_its_json_stays_json():
    assert mask('{"password":123456,"a":1}') == '{"password":null,"a":1}'


def test_secrets_in_a_job_reach_no_judge_result_or_store(cli, judge):
    secrets = json.loads(shared("faults/secrets.json").read_text())
    jobs = json.loads(DEMO_JOBS.read_text())
    jobs[0]["summary"] += "\n" + "\n".join(each["text"] for each in secrets)
    Path("jobs.json").write_text(json.dumps(jobs))
    cli("grade", "--jobs-file", "jobs.json")
    files = [Path("test_results.json"), *Path(".secjudge").glob("store*")]
    seen = b"".join([*(each.body for each in judge.requests), *map(Path.read_bytes, files)])
    assert b"DB_PASSWORD" in seen
    assert [each for each in secrets if each["value"].encode() in seen] == []


@pytest.mark.parametrize(
    "code",
    [
        "token = parse_next_token2(text)",
        "token := lexer2tokenizer.Next()",
        "password = settings2values['password']",
        'password = "${DB_PASSWORD_2}"',
        "password = get_password()",
        'DB_PASSWORD=os.environ["DB_PASSWORD"]',
        "DB_PASSWORD=$(cat /run/secret) API_TOKEN=$TOKEN",
        "token = await jwt.verify(\n  text)",
        'token = f"{jwt.encode(claims)}"',
        "self.password = password",
        "password = user_input",
        "\ts.PrivateKey = signer\n\tauthPass = given",
        'fmt.Errorf("cannot hash the password: %w", err)',
        "credentials = '{0}:{1}'.format(user, given)",
        'ENV_SECRET_KEY = "SECRET_KEY"',
        "if not password:\n    return\n",
        "password:\n  secretKeyRef:\n    name: db",
        'def load() -> Credentials:\n    """Reads them."""',
        "bypass = true_enough",
        "client(token=token).load(text)",
        "token = jwt.decode(text2\n)",
        "    token: AccessToken",
        "password = request.form.password or default",
        "const secret = options.secret;",
        "connect(user=user, password=given)",
        "Password: cfg.Password,",
        "def log_in(password: str, token: Token | None = None):",
        "    password: The user's password.",
        'password = input("Password: ") + other("x")',
        'grep -rn "password=" src | grep -v "test"',
        'fields = ["password", "username"]',
        'if token == "identifier" or not password: return',
        '"jsonwebtoken": "^8.5.1", "registry-auth-token": "4.2.1"',
        "org.acme:oauth-token:jar:1.2.3:compile",
        "pkg/secret.go:12:parse(x2)",
        "cat: /etc/passwd: Permission denied",
        "--- PASS: TestParse2 (0.00s)",
        "PWD=/home/user1 password_file=/run/secrets/db1 password_min_length: 12",
        "Use --password <password>, or --password-stdin --quiet",
        "An invalid password: the login fails",
        "the bearer authentication scheme",
        "a task-scheduling-and-queueing-library",
        'fmt.Sprintf("https://%s:%s@%s", user, pass, host)',
        "URLs such as https://user:password@example.com leak",
        "-----BEGIN PRIVATE KEY----- is the header that the parser looks for in every file",
        "commit 5f3a9c1e7b2d4f6a8c0e1b3d5f7a9c1e3b5d7f90, max_tokens=123456789012",
    ],
)
def test_code_and_prose_stay(code):
    assert mask(code) == code


def test_real_evidence_stays():
    for path in shared("exploitiq").rglob("*.json"):
        data = json.loads(path.read_bytes())
        assert mask_all(data) == data, path.name


@given(st.text(string.printable.strip() + "é", min_size=8, max_size=30))
def test_a_configured_secret_is_masked_however_it_is_spelt(secret):
    remember(secret)
    for spelt in (secret, json.dumps(secret)[1:-1], quote(secret, safe="")):
        assert spelt not in mask_known(f"é {spelt} é") or spelt in MASK


def test_a_placeholder_key_does_not_damage_evidence():
    remember("none")
    assert mask("none of the callers") == "none of the callers"


@given(TEXTS, st.sampled_from(SHAPES), TEXTS)
def test_no_text_around_a_credential_hides_it(before, secret, after):
    assert mask(f"{before} {secret} {after}").count(secret) <= (before + " " + after).count(secret)


@given(TEXTS)
def test_masked_json_is_still_json(text):
    assert isinstance(json.loads(mask(json.dumps({"evidence": text})))["evidence"], str)


@pytest.mark.parametrize(
    "unit",
    ["eyJ-", "eyJ_", "token=a(", "token\\", "<secret>", "bearer a", "://a:", "PRIVATE KEY-----"],
)
def test_text_made_of_near_misses_is_left_alone(unit):
    """At this size, a pattern that rescanned the text would not finish."""
    text = unit * (2**18 // len(unit))
    assert mask(text) == text


def test_keys_name_secrets_in_mappings():
    data = {
        "Password": "x",
        "db": [{"api-key": "wxyz", "token": "${T}", "tokens": "3"}],
        SHAPES[0]: 1,
    }
    assert mask_all(data) == {
        "Password": MASK,
        "db": [{"api-key": MASK, "token": "${T}", "tokens": "3"}],
        MASK: 1,
    }

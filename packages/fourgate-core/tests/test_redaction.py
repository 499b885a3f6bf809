import base64
import html
import json
import random
import string
import time
from urllib.parse import quote, quote_plus

import pytest

from fourgate.core.redaction import Redactor

HIDDEN = "[REDACTED]"


def hiding(secret):
    return Redactor(["X"], {"X": secret})


def random_secrets():
    dice = random.Random(4)
    alphabet = string.ascii_letters + string.digits + string.punctuation + " é€😀"
    return ["Z" + "".join(dice.choices(alphabet, k=dice.randint(6, 40))) + "%" for _ in range(40)]


def test_a_named_credential_goes_however_it_is_escaped():
    for secret in random_secrets():
        redactor, as_json = hiding(secret), json.dumps(secret)[1:-1]
        for form in (
            secret,
            quote(secret),
            quote(secret, safe=""),
            quote(quote(secret, safe="")),
            quote_plus(secret),
            "".join(f"%{octet:02x}" for octet in secret.encode()),
            as_json,
            as_json.replace("/", "\\/"),
            json.dumps(as_json)[1:-1],
            json.dumps(secret, ensure_ascii=False)[1:-1],
            html.escape(secret),
        ):
            assert redactor.text(f"( {form} )") == f"( {HIDDEN} )"


@pytest.mark.parametrize("user", ["", "a", "ab", "abc"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_named_credential_goes_from_base64_at_any_alignment(user, encode):
    for secret in random_secrets()[:10]:
        for login in (f"{user}:{secret}", f"{secret}:{user}"):
            encoded = encode(login.encode()).decode()
            for form in (encoded, quote(encoded, safe="")):
                left = hiding(secret).text(form).replace(HIDDEN, "").replace("%3D", "").rstrip("=")
                assert len(left) <= (len(user) + 1) * 4 / 3 + 3


@pytest.mark.parametrize("secret", ["7", "pw", "abc"])
def test_a_named_credential_goes_whatever_its_length(secret):
    login = base64.b64encode(f"me:{secret}".encode()).decode()
    assert hiding(secret).text(f"= {secret} =") == f"= {HIDDEN} ="
    assert login not in hiding(secret).text(f"Basic {login}")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("https://me:hunter2@example.com/a@b", "https://[REDACTED]@example.com/a@b"),
        ("sent Bearer abc.def-1", "sent Bearer [REDACTED]"),
        ("Basic bWU6aHVudGVyMg==", "Basic [REDACTED]"),
        ("ghp_" + "a" * 36, HIDDEN),
        ("github_pat_11AAAA_bbbbbbbb", HIDDEN),
        ("sk-proj-abcdefgh sk_live_abcdefgh sk_test_abcdefgh", f"{HIDDEN} {HIDDEN} {HIDDEN}"),
        ('{"api_key": "a\\"b", "n": 1}', '{"api_key": "[REDACTED]", "n": 1}'),
        ("/cb?access_token=abc&n=1", "/cb?access_token=[REDACTED]&n=1"),
        ("ALTER USER me PASSWORD 'it''s 1' LOGIN", "ALTER USER me PASSWORD '[REDACTED]' LOGIN"),
        ("Basic usage of a task-management tool", "Basic usage of a task-management tool"),
    ],
)
def test_what_has_the_shape_of_a_credential_goes(text, left):
    assert Redactor(environ={}).text(text) == left


def test_a_variable_that_no_contract_names_goes_by_its_name_and_length():
    environ = {
        "MY_TOKEN": "first-value",
        "PWD": "/home/me/x",
        "HOOK_URL": "hooks.example/1",
        "SHORT_SECRET": "true",
        "LANG": "en_US.UTF-8",
    }
    left = Redactor(environ=environ).text(" ".join(environ.values()))
    assert left == f"{HIDDEN} {HIDDEN} {HIDDEN} true en_US.UTF-8"


def test_overlapping_credentials_both_go():
    redactor = Redactor(["A", "B"], {"A": "alpha-shared", "B": "shared-omega"})
    assert redactor.text("(alpha-shared-omega)") == f"({HIDDEN})"


def test_keys_numbers_and_values_under_secret_keys_go():
    document = {"k-48151623": [48151623, 1.5, True, None], "Set-Cookie": {"a": 1}}
    left = {f"k-{HIDDEN}": [HIDDEN, 1.5, True, None], "Set-Cookie": HIDDEN}
    assert hiding("48151623").json(document) == left


def test_a_secret_argument_goes_where_it_is_echoed():
    redactor = Redactor(environ={}, arguments=[{"user": {"password": "correct horse"}}])
    assert redactor.text("set to correct horse") == f"set to {HIDDEN}"


def test_a_credential_at_the_cut_leaves_no_part():
    for padding in range(480, 501):
        assert "Q" not in hiding("QQQQ-0123456789").line(
            "." * padding + "QQQQ-0123456789" + "." * 99
        )


def test_any_value_comes_out_as_strict_json():
    deep = []
    for _ in range(900):
        deep = [deep]
    left = hiding("secret").json([float("nan"), "\ud800", deep])
    assert (
        json.dumps(left, allow_nan=False, ensure_ascii=False).encode().startswith(b'["nan", "\\\\')
    )


def nested(text, levels):
    for _ in range(levels):
        text = json.dumps(text)
    return text


@pytest.mark.parametrize("levels", range(6))
@pytest.mark.parametrize("value", ["zzz", 'z"z', "z\\", 'z\\"\né, z', 1234, ["z]", {"z": 'z"}'}]])
def test_a_secret_key_is_found_in_json_at_any_depth_of_text(levels, value):
    left = Redactor(environ={}).text(nested(json.dumps({"api_key": value, "n": "kept"}), levels))
    hidden = f'"{HIDDEN}"' if isinstance(value, str) else HIDDEN
    assert left == nested(f'{{"api_key": {hidden}, "n": "kept"}}', levels)


@pytest.mark.parametrize("levels", range(9))
def test_a_named_credential_goes_at_any_depth_of_text(levels):
    for secret in ('"quoted"-x', 'a\\\\"b\\é\\\nc', "\\a/b", *random_secrets()[:5]):
        assert hiding(secret).text(nested(f"( {secret} )", levels)) == nested(
            f"( {HIDDEN} )", levels
        )


@pytest.mark.parametrize(
    "text",
    [
        "X-Api-Key: zzz was refused",
        "x-auth-token:zzz",
        "PRIVATE-TOKEN: zzz",
        "Authorization: token zzz",
        '"Cookie: zzz\\r\\nHost: a"',
        "password: zzz\nuser: me",
        "{ apiKey: 'zzz', n: 1 }",
        "Login(password='zzz', n=1)",
        r"{\u0022token\u0022:\u0022zzz\u0022,\u0022n\u0022:1}",
    ],
)
def test_a_header_or_setting_with_a_secret_name_goes(text):
    assert Redactor(environ={}).text(text) == text.replace("zzz", HIDDEN)


def test_every_cookie_goes():
    assert Redactor(environ={}).text("Cookie: a=1; b=2\nok") == f"Cookie: {HIDDEN}\nok"


@pytest.mark.parametrize(
    "text", ["token: not sent", "https://my-secret:8200/a", "Authorization: Bearer ${NAME}"]
)
def test_what_only_stands_near_a_secret_word_stays(text):
    assert Redactor(environ={}).text(text) == text


@pytest.mark.parametrize(
    ("name", "value", "goes"),
    [
        *((name, "some-value", True) for name in ("GH_PAT", "GH_PAT_RO", "DB_PASS", "STRIPE_KEY")),
        *((name, "some-value", True) for name in ("AWS_ACCESS_KEY", "AWS_ACCESS_KEY_ID")),
        *((name, "some-value", False) for name in ("PATH", "PROXY_BYPASS", "KEYBOARD")),
        ("GITEA_URL", "http://127.0.0.1:3000", False),
        ("API_URL", "https://a.example/api/v1/", False),
        ("API_URL", "https://a.example/?k=1", True),
        ("MONGO_URI", "mongodb://me:pw@a.example", True),
        ("NOTIFY_URL", "https://a.example/topic", True),
        ("WEBHOOK_URL", "https://x1y2z3.a.example", True),
    ],
)
def test_a_variable_goes_by_its_name_and_a_url_by_what_it_holds(name, value, goes):
    assert Redactor(environ={name: value}).text(value) == (HIDDEN if goes else value)


@pytest.mark.parametrize("unit", ["\\", " ", 'token":[', 'token\\":\\"', "x-", "token: a", "token"])
def test_the_cost_is_linear(unit):
    started = time.process_time()
    hiding('"\\\\\\\\\\x').text('token"' + unit * (200_000 // len(unit)))
    assert time.process_time() - started < 5

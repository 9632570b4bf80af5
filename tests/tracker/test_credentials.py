"""No write brings a well-known kind of credential into the ledger."""

import json

import pytest

from bd.errors import Refused
from bd.model import credentials

from support.world import stored_text

# Each is put together here, so that scanners do not take this file for a leak.
RANDOM = "Zq7" * 30
TOKEN = "ghp" + "_" + RANDOM[:36]
KINDS = [
    TOKEN,
    "github" + "_pat_" + RANDOM[:82],
    "glpat" + "-" + RANDOM[:20],
    "sk-ant" + "-api03-" + RANDOM,
    "sk-proj" + "-" + RANDOM,
    "sk" + "-" + RANDOM[:48],
    "AIza" + RANDOM[:35],
    "AKIA" + "Q7Z2" * 4,
    "aws_secret_access_key = " + RANDOM[:40],
    "xoxb" + "-1234567890-" + RANDOM[:24],
    "-----BEGIN OPENSSH PRIVATE" + f" KEY-----\n{RANDOM[:70]}\n{RANDOM[1:71]}\n-----END",
    "-----BEGIN PRIVATE" + f" KEY-----\\n{RANDOM[:64]}\\n{RANDOM[1:65]}\\n-----END",  # in JSON
    "-----BEGIN PGP PRIVATE" + f" KEY BLOCK-----\nComment: ana@example.com\n\n{RANDOM[:64]}",
]
SETTINGS = [
    *("{}", "export KEY={}", 'log: "a\\n{}"', "https://u:{}@example.com", "{}-example"),
    *("\x1b[32m{}\x1b[0m", "key\\u003d{}", "key%3d{}"),
]


def refuse(text, before=None):
    credentials.refuse_new({"bd-x": (before, {"title": "x", "notes": text})})


@pytest.mark.parametrize("secret", KINDS)
@pytest.mark.parametrize("setting", SETTINGS)
def test_each_kind_is_refused_and_masked_wherever_it_stands(secret, setting):
    with pytest.raises(Refused) as refusal:
        refuse(setting.format(secret))
    assert "Zq7Zq7" not in str(refusal.value) + credentials.masked(setting.format(secret))


@pytest.mark.parametrize(
    "text",
    [
        "Tokens start with ghp_ or github_pat_",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "ghp_" + "0" * 36,
        "On the branch sk-admin-dashboard-redesign-with-new-filters",
        "Set it to sk-ant-api03-YOUR-API-KEY-GOES-HERE-REPLACE-ME",
        "See glpat-rotation-runbook-for-2027",
        "-----BEGIN RSA PRIVATE KEY----- fails in internal/crypto/pem_reader since " + "4f" * 32,
        "the task-" + "a" * 40,
        "It begins -----BEGIN RSA PRIVATE KEY----- and so on",
        f"{TOKEN} (not-a-secret)",
    ],
)
def test_mentions_and_examples_pass(text):
    refuse(text)
    with pytest.raises(Refused):
        refuse(f"{text}\n{KINDS[2]}")


def test_an_issue_that_holds_one_already_can_still_be_edited():
    refuse(f"Revoked: {TOKEN}", before={"title": "x", "description": TOKEN})


@pytest.mark.parametrize(
    "command",
    [
        ["create", f"Use {TOKEN}"],
        ["update", "x", "--description", TOKEN],
        ["update", "x", "--set-metadata", f"key={TOKEN}"],
        ["comment", "x", TOKEN],
        ["close", "x", "--reason", TOKEN],
        ["escalate", "x", "--reason", TOKEN],
        ["remember", TOKEN],
        ["config", "set", f"custom.{TOKEN}", "1"],
        ["update", "x", "-p", "0", "--actor", TOKEN],
        ["update", "x", "-p", "0", "--worker", TOKEN],
        ["label", "add", "x", TOKEN],
    ],
)
def test_every_command_refuses_before_anything_is_stored(solo, command):
    solo.add("x")
    tip = solo.tip()
    error = solo.bd(*command, code=1).err
    assert "a GitHub token" in error and TOKEN not in error
    assert solo.tip() == tip
    assert TOKEN.encode() not in stored_text(solo.path)


def test_a_hand_edit_is_not_committed(solo):
    solo.add("x")
    solo.file("x").write_text(solo.file("x").read_text() + f"notes: {TOKEN}\n")
    assert "a GitHub token" in solo.bd("comment", "x", "Another change").err
    assert TOKEN not in solo.git("log", "-p", "ledger")


def test_an_import_is_refused_whole_until_its_owner_vouches(solo):
    rows = [{"id": "bd-a", "title": "a"}, {"id": "bd-b", "title": "b", "notes": TOKEN}]
    data = "\n".join(map(json.dumps, rows)).encode()
    assert "--not-a-secret" in solo.bd("import", "-", stdin=data, code=1).err
    assert solo.json("list") == []
    solo.bd("import", "-", "--not-a-secret", stdin=data)
    assert solo.api.get("b")["notes"] == TOKEN

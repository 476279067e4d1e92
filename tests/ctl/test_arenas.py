"""memplanctl with named arenas and quotas."""

import json
import os

import pytest

PROBLEM = "id,lower,upper,size\na,0,1,4\n"
TEAM = ("--arena", "team")


@pytest.fixture
def configured(start_daemon, tmp_path):
    def start(text):
        (tmp_path / "conf").write_text(text)
        return start_daemon("--config", tmp_path / "conf", "--memory", "64M")

    return start


def test_a_name_belongs_to_its_arena(configured, ctl):
    configured(f"[arena team]\ngroups = {os.getgid()}\n")
    assert ctl("reserve", "-", "--name", "x", *TEAM, input=PROBLEM).returncode == 0
    assert "ARENA" not in ctl("regions").stdout
    assert ctl("read", "x", "a").returncode != 0
    assert ctl("reserve", "-", "--name", "x", input=PROBLEM).returncode == 0
    assert {"ARENA", "team", f"uid:{os.getuid()}"} <= set(ctl("regions").stdout.split())

    assert ctl("fill", "x", "a", "0x2e", *TEAM).returncode == 0
    assert ctl("write", "x", "a", *TEAM, input="ab").returncode == 0
    assert ctl("write", "x", "a", input="mine").returncode == 0
    assert ctl("read", "x", "a", *TEAM).stdout == "ab.."
    assert ctl("remove", "x", *TEAM).returncode == 0
    [left] = json.loads(ctl("regions", "--json").stdout)
    assert left["arena"] == f"uid:{os.getuid()}"


@pytest.mark.parametrize(("name", "words"), [("no\x1b[2J", "no\\x1b"), ("n" * 256, "1 to 255")])
def test_a_bad_arena_is_named_as_text(daemon, ctl, name, words):
    for command in (["read", "x", "a"], ["remove", "x"]):
        done = ctl(*command, "--arena", name)
        assert done.returncode != 0
        assert words in done.stderr
        assert "\x1b" not in done.stderr


def test_status_shows_a_quota_only_below_the_budget(configured, ctl):
    configured("")
    assert "quota" not in ctl("status").stdout + ctl("top", "--count", "1").stdout
    limited = ("--socket", configured(f"[user {os.getuid()}]\nmemory = 1M\n").socket)
    assert {"quota", "quota_used"} <= set(ctl("status", *limited).stdout.split())
    assert "quota_used" in ctl("top", "--count", "1", *limited).stdout
    assert json.loads(ctl("status", "--json", *limited).stdout)["quota"] == 1 << 20

"""memplanctl against a running daemon: reserve, remove, write, read and the listings."""

import json
import mmap
import os

import pytest

PROBLEM = "id,lower,upper,size\nin,0,2,10\nout,1,3,5\nnone,0,1,0\n"


@pytest.fixture
def region(ctl, daemon):
    done = ctl("reserve", "-", "--name", "net", input=PROBLEM)
    assert done.returncode == 0, done.stderr
    return "net"


def as_json(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_bytes_last_from_one_command_to_the_next(ctl, region):
    data = b"\0\xff\r\n\x1a56789"
    done = ctl("write", region, "in", input=data, text=False)
    assert (done.returncode, done.stderr) == (0, b"")
    assert ctl("read", region, "in", text=False).stdout == data
    assert ctl("read", region, "out", text=False).stdout == bytes(5)


def test_a_new_region_starts_as_zeros(ctl, region):
    assert ctl("write", region, "in", input="0123456789").returncode == 0
    assert ctl("remove", region).returncode == 0
    assert ctl("reserve", "-", "--name", region, input=PROBLEM).returncode == 0
    assert ctl("read", region, "in", text=False).stdout == bytes(10)


def test_long_input_changes_nothing_and_short_input_the_start(ctl, region):
    ctl("write", region, "out", input="abcde")
    done = ctl("write", region, "out", input="123456")
    assert done.returncode == 1
    assert "nothing was written" in done.stderr
    done = ctl("write", region, "out", input="XY")
    assert done.returncode == 0
    assert "2 of the 5 bytes" in done.stderr
    assert ctl("read", region, "out").stdout == "XYcde"


def test_an_empty_buffer(ctl, region):
    assert ctl("write", region, "none", input="").returncode == 0
    done = ctl("read", region, "none")
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("words", ["read absent in", "write net absent", "remove absent"])
def test_an_unknown_name_is_named(ctl, region, words):
    done = ctl(*words.split())
    assert done.returncode == 1
    assert '"absent"' in done.stderr


def test_a_name_is_taken_until_it_is_removed(ctl, daemon, region):
    assert ctl("reserve", "-", "--name", region, input=PROBLEM).returncode == 1
    assert ctl("remove", region).returncode == 0
    assert ctl("read", region, "in").returncode == 1
    assert daemon.status()["regions"] == 0


def test_the_default_alignment_yields_to_the_file(ctl, daemon):
    problem = "lower,upper,size,alignment,offset\n0,1,1,,3\n0,1,1,4,\n0,1,1,,\n0,1,1,,\n"
    answer = as_json(
        ctl("reserve", "-", "--name", "x", "--strategy", "chronological", "--json", input=problem)
    )
    assert [buffer["offset"] for buffer in answer["buffers"]] == [3, 0, 64, 128]
    assert (answer["name"], answer["size"]) == ("x", mmap.PAGESIZE)


def test_a_region_beyond_the_budget(ctl, start_daemon):
    start_daemon("--memory", "1M")
    done = ctl("reserve", "-", "--name", "x", input="lower,upper,size\n0,1,2000000\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert "budget" in done.stderr


def test_status(ctl, start_daemon):
    start_daemon("--memory", "8M")
    ctl("reserve", "-", "--name", "x", input=PROBLEM)
    status = as_json(ctl("status", "--json"))
    assert (status["budget"], status["used"], status["regions"]) == (8 << 20, mmap.PAGESIZE, 1)
    assert "8,388,608 bytes (8.0 MiB)" in ctl("status").stdout


def test_regions(ctl, daemon):
    assert as_json(ctl("regions", "--json")) == []
    assert ctl("regions").stdout == "no regions\n"
    name = "né\x1b[2J\u009b\n"
    reserved = ctl("reserve", "-", "--name", name, input=PROBLEM)
    [row] = as_json(ctl("regions", "--json"))
    assert (row["name"], row["buffers"], row["kept"]) == (name, 3, True)
    for shown in reserved.stdout, ctl("regions", env={"LC_ALL": "C"}).stdout:
        assert "né\\x1b[2J\\xc2\\x9b\\x0a" in shown


def test_clients(ctl, daemon, join):
    join(daemon)
    [row] = as_json(ctl("clients", "--json"))
    assert (row["pid"], row["uid"], row["connected"]) == (os.getpid(), os.getuid(), True)
    assert ctl("clients").stdout.splitlines()[1].split()[0] == str(os.getpid())


def test_no_daemon(ctl, runtime_dir):
    done = ctl("status")
    assert done.returncode == 1
    assert str(runtime_dir / "socket") in done.stderr

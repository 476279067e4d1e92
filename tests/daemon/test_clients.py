"""Real client processes, lifelines and resuming."""

import os
import signal

import pytest
from programs import refused, wait_until
from wire import MIB, PAGE, buffers


def test_two_processes_see_the_same_bytes(daemon, join, worker):
    def answer(client):
        region = client.call("attach", name="mailbox")
        client.write(region, b"pong", MIB - 4)
        return client.read(region, size=4)

    client = join(daemon)
    region = client.reserve(MIB, name="mailbox")
    client.write(region, b"ping")
    assert worker(daemon, answer)[1] == b"ping"
    assert client.read(region, MIB - 4, 4) == b"pong"


def test_a_killed_clients_bytes_come_back(start_daemon, join, worker):
    daemon = start_daemon("--memory", "64M", "--cache", "0")
    hoarder, _ = worker(daemon, lambda client: client.reserve(48 * MIB, name="hoard"))
    client = join(daemon)
    with refused("no-memory"):
        client.reserve(48 * MIB)

    os.kill(hoarder.pid, signal.SIGKILL)
    wait_until(lambda: daemon.status()["used"] == 0, "the bytes are back")
    wait_until(lambda: os.fstat(client.arena).st_blocks == 0, "the pages are returned")
    assert daemon.status()["clients"] == 1
    client.reserve(48 * MIB, name="hoard")


def test_a_client_that_leaves_during_a_reserve_holds_nothing(start_daemon, join):
    daemon = start_daemon("--memory", "64M")
    for _ in range(10):
        client = join(daemon)
        plan = client.call("plan", buffers=buffers((6 * MIB, 0, 1)))
        client.send("reserve", plan=plan["plan"])
        client.close()
    wait_until(
        lambda: daemon.status().items() >= {"used": 0, "clients": 0, "regions": 0}.items(),
        "nothing is held",
    )
    join(daemon).reserve(64 * MIB)


def test_a_broken_connection_keeps_regions_until_the_lifeline_hangs_up(daemon, join, connect):
    client = join(daemon)
    region = client.reserve(PAGE)
    client.write(region, b"mine")
    client.socket.close()
    observer = join(daemon)
    wait_until(
        lambda: not all(listed["connected"] for listed in observer.call("clients")["clients"]),
        "the daemon sees the break",
    )
    assert observer.reserve(PAGE, zero=True)["base"] != region["base"]
    assert client.read(region, size=4) == b"mine"
    assert daemon.status()["used"] == 2 * PAGE

    client.hang_up_lifeline()
    wait_until(lambda: daemon.status()["used"] == PAGE, "the bytes are back")
    with refused("state-lost"):
        connect(daemon).call("open", token=client.token)


def test_a_connection_whose_lifeline_hung_up_can_hold_nothing(daemon, join):
    client = join(daemon)
    plan = client.call("plan", buffers=buffers((1, 0, 1)))
    client.hang_up_lifeline()
    wait_until(lambda: daemon.status()["clients"] == 0, "the daemon sees the hang-up")
    with refused("state-lost"):
        client.call("reserve", plan=plan["plan"])


def test_resuming_moves_the_holds_to_the_new_connection(daemon, join, connect):
    old = join(daemon)
    region = old.reserve(PAGE)
    new = connect(daemon)
    assert new.call("open", token=old.token)["token"] == old.token
    assert new.descriptors == []
    assert old.receive() is None
    assert daemon.status()["clients"] == 1
    new.call("release", region=region["region"])
    assert daemon.status()["used"] == 0


@pytest.mark.parametrize("token", ["0" * 32, "", "x" * 1000], ids=len)
def test_an_unknown_token(daemon, connect, token):
    with refused("state-lost"):
        connect(daemon).call("open", token=token)


def test_a_repeated_seq_has_no_second_effect(daemon, join, connect):
    old = join(daemon)
    reserved = old.reserve(PAGE, name="a", seq=1)
    attached = old.call("attach", name="a", seq=2)
    new = connect(daemon)
    new.call("open", token=old.token)
    assert new.reserve(PAGE, name="a", seq=1) == reserved
    assert new.call("attach", name="a", seq=2) == attached
    for _ in range(2):
        assert new.call("release", region=reserved["region"], seq=3) == {}
    assert daemon.status()["used"] == PAGE
    new.call("release", region=attached["region"], seq=4)
    assert daemon.status()["used"] == 0


def test_a_seq_repeated_before_its_answer_has_one_effect(daemon, join):
    client = join(daemon)
    plan = client.call("plan", buffers=buffers((32 * MIB, 0, 1)))["plan"]
    for _ in range(2):
        client.send("reserve", plan=plan, seq=1)
    results = [client.receive()[2] for _ in range(2)]
    assert len({result["region"] for result in results if result}) == 1
    assert daemon.status()["used"] == 32 * MIB


def test_a_reserve_cut_off_by_a_reconnect_can_be_repeated(start_daemon, join, connect):
    daemon = start_daemon("--memory", "64M")
    client = join(daemon)
    token = client.token
    plan = client.call("plan", buffers=buffers((48 * MIB, 0, 1)))["plan"]
    for seq in range(0, 20, 2):
        old, client = client, connect(daemon)
        old.send("reserve", plan=plan, name="a", seq=seq)
        client.call("open", token=token)
        region = client.call("reserve", plan=plan, name="a", seq=seq)
        assert daemon.status()["used"] == 48 * MIB
        client.call("release", region=region["region"], seq=seq + 1)
        assert daemon.status()["used"] == 0


def test_a_refused_seq_may_be_tried_again(daemon, join):
    client = join(daemon)
    with refused("not-found"):
        client.call("attach", name="late", seq=1)
    region = client.reserve(1, name="late")
    assert client.call("attach", name="late", seq=1)["base"] == region["base"]

"""libmemplan's clients while the daemon dies and comes back. The C programs check themselves."""

import contextlib
import os
import random
import select
import subprocess
import time

import pytest
import wire
from programs import BUILD_DIR, PATIENCE, wait_until
from relay import Relay

PROBLEM = "id,lower,upper,size\na,0,1,4\n"


class Client(subprocess.Popen):
    def __init__(self, program, argument, **options):
        command = [BUILD_DIR / "tests" / "library" / program, str(argument)]
        super().__init__(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options
        )

    def reach(self, word):
        assert select.select([self.stdout], [], [], PATIENCE)[0]
        assert self.stdout.readline().decode() == word + "\n"

    def go_on(self):
        self.stdin.write(b"\n")

    def finish(self, text=b""):
        output, _ = self.communicate(text, PATIENCE)
        assert self.returncode == 0
        return output


@pytest.fixture
def client():
    """client(argument, program="restart_scenes") starts a program that ends with the test."""
    with contextlib.ExitStack() as stack:

        def start(argument, program="restart_scenes", **options):
            process = stack.enter_context(Client(program, argument, **options))
            stack.callback(process.kill)
            return process

        yield start


def await_count(daemon, key, count):
    wait_until(lambda: daemon.status()[key] == count, f"{key} is {count}")


def test_an_idle_connection_resumes_at_its_next_call(supervised, client, runtime_dir):
    daemon = supervised()
    scene = client("idle", cwd=runtime_dir, env=os.environ | {"MEMPLAN_SOCKET": "socket"})
    scene.reach("connected")
    daemon.crash()
    scene.go_on()
    scene.reach("holding")
    daemon.restart()
    scene.finish(b"\n")


def test_calls_in_flight_on_many_threads_take_effect_once(supervised, client):
    daemon = supervised()
    scene = client("threads")
    scene.reach("busy")
    for _ in range(8):
        time.sleep(0.05)
        daemon.crash()
    scene.go_on()
    scene.reach("released")
    assert (daemon.status()["regions"], daemon.status()["clients"]) == (0, 1)
    scene.finish(b"\n")


def test_every_reply_may_be_cut_short(daemon, client):
    seen = []

    def first_time(method, params):
        seen.append((method, params))
        return "token" not in params and seen.count((method, params)) == 1

    with contextlib.closing(Relay(daemon, first_time)) as relay:
        scene = client("one_of_each", env=relay.environment)
        scene.reach("released")
        await_count(daemon, "regions", 0)
        await_count(daemon, "clients", 1)
        scene.finish(b"\n")
    methods = [method for method, _ in relay.requests]
    assert {methods.count(m) for m in ("plan", "attach", "remove", "publish", "tether")} == {2}


def test_a_remove_that_comes_first_takes_effect_once(daemon, ctl):
    def first_remove(method, _):
        return method == "remove" and [m for m, _ in relay.requests].count("remove") == 1

    assert ctl("reserve", "-", "--name", "old", input="size,lower,upper\n8,0,1\n").returncode == 0
    with contextlib.closing(Relay(daemon, first_remove)) as relay:
        assert ctl("remove", "old", env=relay.environment).returncode == 0
    assert [method for method, _ in relay.requests].count("remove") == 2
    assert daemon.status()["regions"] == 0


def test_a_request_that_is_always_cut_off_is_given_up(daemon, client):
    with contextlib.closing(Relay(daemon, lambda method, _: method == "trim")) as relay:
        client("cut_off", env=relay.environment).finish()
    assert [method for method, _ in relay.requests].count("trim") == 10


def test_a_daemon_that_turns_everyone_away_is_given_up(daemon, ctl):
    with contextlib.closing(Relay(daemon, lambda *_: True)) as relay:
        done = ctl("status", env=relay.environment)
    assert done.returncode != 0
    assert "each time before answering" in done.stderr


def test_a_repeated_wait_asks_for_the_time_that_is_left(daemon, client, ctl):
    def slowly_once(method, params):
        cut = params.get("wait_ms") == 120000
        time.sleep(0.2 * cut)
        return cut

    assert ctl("reserve", "-", "--name", "late", input=PROBLEM).returncode == 0
    with contextlib.closing(Relay(daemon, slowly_once)) as relay:
        client("waiter", env=relay.environment).finish()
    first, second = (params for method, params in relay.requests if method == "attach")
    assert first["seq"] == second["seq"]
    assert 0 < second["wait_ms"] <= first["wait_ms"] - 199


@pytest.mark.parametrize("name", ["waiter", "polling_waiter"])
def test_a_waiter_waits_on(supervised, client, ctl, name):
    daemon = supervised()
    scene = client(name)
    for _ in range(2):
        await_count(daemon, "waiters", 1)
        daemon.kill()
        time.sleep(0.2)
        daemon.start()
    await_count(daemon, "waiters", 1)
    assert ctl("reserve", "-", "--name", "late", input=PROBLEM).returncode == 0
    scene.finish()


def test_a_cancel_during_an_outage_is_not_lost(supervised, client):
    daemon = supervised()
    scene = client("cancelled")
    scene.reach("waiting")
    await_count(daemon, "waiters", 1)
    daemon.kill()
    scene.go_on()
    scene.reach("cancelled")
    daemon.start()
    assert scene.wait(60) == 0  # its wait is for longer


def test_a_forked_child_keeps_a_published_region(supervised, client):
    daemon = supervised()
    scene = client("forked")
    scene.reach("forked")
    daemon.crash()
    [region] = wire.call_once(daemon.socket, "regions")["regions"]
    assert (region["name"], region["state"]) == ("weights", "published")
    scene.finish(b"\n")
    await_count(daemon, "used", 0)


def test_without_a_store_the_state_is_lost(start_daemon, client):
    daemon = start_daemon()
    scene = client("lost")
    scene.reach("holding")
    daemon.kill()
    start_daemon(socket=daemon.socket)
    scene.finish(b"\n")


def test_without_a_ledger_the_state_is_lost(supervised, client):
    daemon = supervised()
    scene = client("lost")
    scene.reach("holding")
    daemon.kill()
    for name in daemon.stored("ledger"):
        daemon.lose(name)
    daemon.start()
    scene.finish(b"\n")


def test_a_call_gives_up_on_a_long_outage_and_the_next_tries_again(supervised, client):
    daemon = supervised()
    scene = client("outlasted")
    scene.reach("holding")
    daemon.kill()
    scene.go_on()
    scene.reach("gave up")
    daemon.start()
    scene.go_on()
    scene.reach("released")
    assert daemon.status()["regions"] == 0
    scene.finish(b"\n")


def test_random_kills_lose_nothing_and_leak_nothing(supervised, client):
    kills = int(os.environ.get("MEMPLAN_KILLS", "15"))
    dice = random.Random(kills)
    daemon = supervised()
    empty_store = len(daemon.stored())
    workers = [client(seed, "restart_worker") for seed in range(8)]
    victims = set()
    for kill in range(kills):
        time.sleep(dice.uniform(0, 0.15))
        daemon.kill()
        assert [worker.poll() for worker in workers] == [None] * 8
        if kill % 4 == 3:
            victim = workers.pop(dice.randrange(8))
            victim.kill()
            victim.wait()
            victims.add(str(victim.pid))
            workers.append(client(8 + kill, "restart_worker"))
        # Some kills then fall while the ledger is being read.
        daemon.start(wait=dice.random() < 0.7)
    await_count(daemon, "clients", 8)
    taken = [int(worker.finish()) for worker in workers]
    print(f"{kills} kills; the last workers took {taken} regions")
    assert sum(taken) > kills

    await_count(daemon, "clients", 0)
    with contextlib.closing(wire.Connection(daemon.socket)) as connection:
        for region in connection.call("regions")["regions"]:
            assert region["kept"] and region["name"].split("-")[0] in victims
            connection.call("remove", name=region["name"])
    assert [daemon.status()[key] for key in ("used", "regions", "waiters")] == [0, 0, 0]
    wire.call_once(daemon.socket, "trim")
    wait_until(lambda: len(daemon.stored()) == empty_store, "only the ledger is stored")

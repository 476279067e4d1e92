"""Restarts that go badly: kills at any instant, and a store that is damaged or incomplete."""

import itertools
import os
import random
import select
import struct
import threading

import pytest
from programs import refused, wait_until
from wire import MIB, PAGE, Refused, call_once, overlap


@pytest.fixture
def daemon(supervised):
    return supervised("--memory", "16M")


def flip_last_byte(descriptor):
    at = os.fstat(descriptor).st_size - 1
    os.pwrite(descriptor, bytes([os.pread(descriptor, 1, at)[0] ^ 1]), at)


def cut_last_byte(descriptor):
    os.ftruncate(descriptor, os.fstat(descriptor).st_size - 1)


MISHAPS = {
    "checksum is wrong": lambda daemon: flip_last_byte(daemon.store["ledger-0"]),
    "cut short": lambda daemon: cut_last_byte(daemon.store["ledger-0"]),
    "no header": lambda daemon: os.ftruncate(daemon.store["ledger-0"], 0),
    "too new": lambda daemon: os.pwrite(daemon.store["ledger-0"], struct.pack("<Q", 2), 8),
    "a plan is missing or has changed": lambda daemon: flip_last_byte(daemon.store["plans-0"]),
    "its plans are missing": lambda daemon: daemon.lose("plans-0"),
    "it is missing": lambda daemon: daemon.lose("ledger-0"),
    "did not survive": lambda daemon: daemon.lose(*daemon.stored("arena")),
}


def check_that_the_old_arena_is_left_alone(daemon, join, client, region):
    with refused("state-lost"):
        client.resume()
    assert select.select([client.lifeline], [], [], 60)[0], "the lifeline has not hung up"
    newcomer = join(daemon)
    assert not os.path.sameopenfile(newcomer.arena, client.arena)
    newcomer.fill(fresh := newcomer.reserve(16 * MIB, name="old"), 9)
    assert client.is_filled(region, 7)
    assert len(daemon.stored()) == 4

    daemon.crash()
    newcomer.resume()
    assert newcomer.call("attach", name="old")["base"] == fresh["base"]


@pytest.mark.parametrize("complaint", MISHAPS)
def test_a_bad_store_is_reported_and_no_old_byte_is_handed_out(daemon, join, complaint):
    client = join(daemon)
    client.fill(region := client.reserve(MIB, name="old", keep=True), 7)
    daemon.kill()
    MISHAPS[complaint](daemon)
    daemon.start()
    assert complaint in daemon.log()
    check_that_the_old_arena_is_left_alone(daemon, join, client, region)


def test_after_stop_the_state_is_lost_and_mappings_are_intact(daemon, join):
    client = join(daemon)
    client.fill(region := client.reserve(MIB, name="old", keep=True), 7)
    daemon.stop()
    daemon.start()
    check_that_the_old_arena_is_left_alone(daemon, join, client, region)


def test_a_client_whose_lifeline_was_not_stored_keeps_its_addresses(supervised, join):
    daemon = supervised("--memory", "16M", store_limit=3)
    client = join(daemon)
    client.fill(region := client.reserve(MIB), 7)
    daemon.store_limit = None
    daemon.crash()
    assert f"the lifeline of pid {os.getpid()} did not survive" in daemon.log()
    daemon.restart()
    newcomer = join(daemon)
    assert not overlap(newcomer.reserve(15 * MIB, zero=True), region)
    assert client.is_filled(region, 7)
    call_once(daemon.socket, "evict", pid=os.getpid())
    assert daemon.status()["used"] == 0


def test_an_arena_that_nobody_was_given_is_not_missed(daemon, connect):
    client = connect(daemon)
    with daemon.lock:
        client.send("open")
        wait_until(lambda: daemon.status()["clients"] == 1, "the open is under way")
        daemon.kill()
    for name in daemon.stored("arena"):
        daemon.lose(name)
    daemon.start()
    assert "did not survive" not in daemon.log()


class Persistent:
    """Reserves, attaches and releases at random, and repeats whatever goes unanswered."""

    def __init__(self, client, number):
        self.client, self.number = client, number
        self.random = random.Random(number)
        self.seqs = itertools.count()
        self.held = []
        self.failure = None

    def call(self, method, **params):
        for attempt in range(1000):
            try:
                if attempt > 0:
                    self.client.resume()
                return self.client.call(method, **params)
            except (ConnectionError, AssertionError):
                continue
        raise AssertionError(f"{method} is never answered")

    def reserve(self, seq):
        problem = {"size": [self.random.randint(1, 64) * PAGE], "lower": [0], "upper": [1]}
        name = f"{self.number}-{seq}".ljust(255, ".")
        plan = self.call("plan", buffers=problem)["plan"]
        region = self.call("reserve", plan=plan, name=name, zero=seq % 2 == 0, seq=seq)
        self.client.fill(region, byte := self.random.randint(1, 255))
        self.held.append((region, name, byte))

    def step(self):
        seq, choice = next(self.seqs), self.random.randrange(8)
        if choice < len(self.held):
            region, _, byte = self.held.pop(choice)
            assert self.client.is_filled(region, byte)
            self.call("release", region=region["region"], seq=seq)
        elif choice == 7 and self.held:
            _, name, byte = self.held[0]
            self.held.append((self.call("attach", name=name, seq=seq), name, byte))
        else:
            try:
                self.reserve(seq)
            except Refused as refusal:
                # A plan that no region uses is not restored.
                assert refusal.code == "not-found"

    def work_until(self, done):
        try:
            while not done.is_set():
                self.step()
        except Exception as failure:  # noqa: BLE001
            self.failure = failure


def test_kills_at_any_instant_lose_and_double_nothing(daemon, join):
    clients = [Persistent(join(daemon), number) for number in range(4)]
    done = threading.Event()
    threads = [threading.Thread(target=c.work_until, args=[done], daemon=True) for c in clients]
    for thread in threads:
        thread.start()
    chance = random.Random(1)
    for _ in range(int(os.environ.get("MEMPLAN_KILLS", "60"))):
        done.wait(chance.uniform(0, 0.03))
        daemon.kill()
        # Without waiting, some kills land in the middle of a restore.
        daemon.start(wait=chance.random() < 0.5)
    done.set()
    for thread in threads:
        thread.join(240)
    assert [client.failure for client in clients] == [None] * 4

    held = [row for client in clients for row in client.held]
    assert all(clients[0].client.is_filled(region, byte) for region, _, byte in held)
    rows = call_once(daemon.socket, "regions")["regions"]
    listed = [(row["name"], row["base"]) for row in rows for _ in range(row["holders"])]
    assert sorted(listed) == sorted((name, region["base"]) for region, name, _ in held)
    assert not any(overlap(*pair) for pair in itertools.combinations(rows, 2))
    call_once(daemon.socket, "trim")
    assert clients[0].client.resident() == daemon.status()["used"]
    assert "cannot use" not in daemon.log()


def test_a_client_that_the_store_has_no_room_for_is_refused(supervised, join):
    daemon = supervised("--memory", "16M", "--store-size", "16")
    clients = []
    with refused("unavailable", "store"):
        while len(clients) < 16:
            clients.append(join(daemon))
    assert 8 <= len(daemon.store) <= 16
    clients.pop().hang_up_lifeline()
    wait_until(lambda: daemon.status()["clients"] == len(clients), "the client has ended")
    join(daemon)

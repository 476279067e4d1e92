"""Saves a daemon's fd store as files, and hands such files to a daemon.

Run as a program, it records the built daemon's ledger in the new folder that it is given.
"""

import contextlib
import fcntl
import json
import mmap
import os
import struct
import sys
import tempfile
from pathlib import Path

import msgpack
import wire
from programs import BUILD_DIR, wait_until
from release import GRAPH
from supervisor import Supervisor

HEADER = struct.Struct("<8s4Q")
ARENA, CLIENT, PLAN = 1, 2, 3
UID_FIELD = {CLIENT: 3, PLAN: 2}
MASK = 2**64 - 1


def siphash(key, data):
    """SipHash-2-4, with a key whose second half is zero."""
    v = list(struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes"))
    v[0] ^= key
    v[2] ^= key

    def mix(rounds):
        for a, b, shift in [(0, 1, 13), (2, 3, 16), (2, 1, 17), (0, 3, 21)] * rounds:
            v[a] = (v[a] + v[b]) & MASK
            v[b] = (v[b] << shift | v[b] >> 64 - shift) & MASK ^ v[a]
            if b == 1:
                v[a] = (v[a] << 32 | v[a] >> 32) & MASK

    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    for (word,) in struct.iter_unpack("<Q", padded):
        v[3] ^= word
        mix(2)
        v[0] ^= word
    v[2] ^= 0xFF
    mix(4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


def batches_of(journal):
    _, _, at, size, _ = HEADER.unpack_from(journal)
    end = at + size
    while at < end:
        (length,) = struct.unpack_from("<I", journal, at)
        records = msgpack.Unpacker()
        records.feed(journal[at + 4 : at + 4 + length])
        yield list(records)
        at += 4 + length


def owned_by(journal, uid):
    """A version 1 journal of one user as another's. Nothing changes but the uid and the check."""
    magic, version, start, _, _ = HEADER.unpack_from(journal)
    body, check = b"", 0
    for records in batches_of(journal):
        for record in records:
            if record[0] in UID_FIELD:
                record[UID_FIELD[record[0]]] = uid
            elif record[0] == ARENA and record[3].startswith("uid:"):
                record[3] = f"uid:{uid}"
        batch = b"".join(map(msgpack.packb, records))
        body += struct.pack("<I", len(batch)) + batch
        check = siphash(check, batch)
    return (
        HEADER.pack(magic, version, start, len(body), check) + journal[HEADER.size : start] + body
    )


def hand_over(supervisor, folder, sizes):
    """Fills a stopped supervisor's store. Returns the clients' ends of the lifelines, by name."""
    lifelines = {}
    for name, size in sizes.items():
        if name.startswith("lifeline"):
            lifelines[name], supervisor.store[name] = os.pipe()
            continue
        content = (folder / name).read_bytes()
        file = supervisor.store[name] = os.memfd_create(name, os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        os.ftruncate(file, size)
        os.pwrite(file, owned_by(content, os.geteuid()) if name == "ledger-0" else content, 0)
        if name.startswith("arena"):
            seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
    return lifelines


def flags_in(folder):
    (folder / "conf").write_text(f"[arena team]\ngroups = {os.getegid()}\n")
    return "--memory", "16M", "--config", folder / "conf"


def join(daemon, arena=None):
    client = wire.Connection(daemon.socket)
    result = client.call("open", arena=arena)
    client.arena, client.lifeline = client.descriptors
    client.descriptors, client.token = [], result["token"]
    client.memory = mmap.mmap(client.arena, result["size"])
    client.memory.madvise(mmap.MADV_DONTDUMP)
    return client


def as_json(reply):
    return json.loads(json.dumps(reply, default=bytes.hex))


class Scene:
    """Makes a region of each kind, and notes what the daemon said about them."""

    def __init__(self, daemon):
        self.daemon, self.repeats, self.plans = daemon, [], {}
        self.client = join(daemon)

    def call(self, method, **params):
        params["seq"] = 1000 + len(self.repeats)
        result = self.client.call(method, **params)
        self.repeats.append({"method": method, "params": params, "result": as_json(result)})
        return result

    def reserve(self, label, problem, **terms):
        plan = self.client.call("plan", **problem)
        self.plans[label] = {"params": problem, "result": as_json(plan)}
        region = self.call("reserve", plan=plan["plan"], **terms)
        self.client.write(region, f"{label} ".encode() * (plan["peak"] // (len(label) + 1)))
        return region["region"]

    def play(self):
        def one(size, **columns):
            return {"buffers": wire.buffers((size, 0, 1), **columns)}

        loose = wire.buffers((100, 0, 2), (5000, 2, 5), (30, 1, 3), id=["a", "b", "é"])
        kept = self.reserve("kept", {"buffers": loose, "strategy": "basic"}, name="kept", keep=True)
        self.call("release", region=kept)
        weights = self.reserve("weights", one(301), name="weights", draft=True, keep=True)
        self.client.call("publish", region=weights)
        self.client.call("tether", region=weights)
        self.call("attach", name="weights")
        self.reserve("graph", {"graph": GRAPH}, name="graph")
        # So that the journal has a snapshot and later batches.
        self.daemon.crash()
        self.client.resume()
        self.reserve("turn", one(302), name="turn", group="workers", slots=3)
        ended = self.reserve("ended", one(303))
        self.reserve("draft", one(304), name="draft", draft=True, keep=True)
        self.reserve("removed", one(305), name="removed", keep=True)
        self.call("remove", name="removed")
        self.reserve("empty", one(0), name="empty")
        self.member = join(self.daemon, "team")
        self.member.fill(self.member.reserve(306, name="kept", keep=True), 0x74)
        self.evict_a_child()
        self.reserve("aligned", one(307, alignment=[16 * wire.PAGE]), name="aligned")
        self.call("release", region=ended)

    def evict_a_child(self):
        if (pid := os.fork()) == 0:
            client = join(self.daemon)
            client.reserve(308)
            client.socket.recv(1)
            os._exit(0)
        self.child = pid
        wait_until(
            lambda: pid in [h["pid"] for h in self.client.call("holds")["holds"]], "it holds"
        )
        self.client.call("evict", pid=pid)

    def describe(self):
        told = {"page_size": wire.PAGE, "uid": os.geteuid(), "token": self.client.token}
        for method in ("regions", "holds", "clients"):
            told |= self.client.call(method)
        told["status"] = self.client.call("status")
        told |= {"repeats": self.repeats, "plans": self.plans}
        return told


def save_store(daemon, folder, regions):
    """An arena's file has its bytes up to the end of the highest region."""
    ends = {}
    for records in batches_of(os.pread(daemon.store["ledger-0"], wire.MIB, 0)):
        for _, number, _, name in (record for record in records if record[0] == ARENA):
            own = [row["base"] + row["size"] for row in regions if row["arena"] == name]
            ends[f"arena-{number}"] = max(own)
    sizes = {name: os.fstat(daemon.store[name]).st_size for name in daemon.stored()}
    for name, size in sizes.items():
        if not name.startswith("lifeline"):
            (folder / name).write_bytes(os.pread(daemon.store[name], ends.get(name, size), 0))
    return sizes


def record(folder):
    folder.mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        daemon = Supervisor(BUILD_DIR / "mempland", scratch / "socket", flags_in(scratch))
        stack.callback(daemon.close)
        daemon.start()
        scene = Scene(daemon)
        scene.play()
        told = scene.describe()
        with daemon.lock:
            daemon.kill()
            told["store"] = save_store(daemon, folder, told["regions"])
        os.waitpid(scene.child, 0)
    (folder / "told.json").write_text(json.dumps(told, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))

"""Requests for plans side by side: delay, CPU time and the daemon's memory. Run it as root to have
the large problems come from several uids."""

import argparse
import contextlib
import os
import random
import select
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from hard_problem import HARD
from programs import wait_until
from tenants import ALICE, IS_ROOT, Service, own_memory, request
from wire import HOUR_MS, MIB, buffers

USERS = 3


@contextlib.contextmanager
def serving(config: str = "") -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder), config, ())
        try:
            wait_until(service.is_listening, "mempland listens")
            yield service
        finally:
            service.stop()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def seconds(client: Any, method: str, **params: Any) -> float:
    started = time.perf_counter()
    client.call(method, **params)
    return time.perf_counter() - started


def chain(count: int, size: int) -> dict:
    return buffers(*((size, step, step + 2) for step in range(count)))


def delays() -> None:
    with serving() as service:
        client = service.connect()
        search = seconds(client, "plan", buffers=HARD)
        print(f"a search with the default budget, alone: {search:.2f} s")
        for k in range(8):
            service.connect().send("plan", buffers=HARD, time_limit_ms=HOUR_MS + k)
        for what, method, count, extra in (
            ("a plan of 1 buffer", "plan", 1, {}),
            ("a verify of 1 buffer", "verify", 1, {"offsets": [0]}),
            ("a plan of 10,000 buffers", "plan", 10_000, {}),
        ):
            times = [
                seconds(client, method, buffers=chain(count, k + 1), **extra) for k in range(9)
            ]
            print(
                f"{what} beside eight searches: median 1/{search / statistics.median(times):.0f}"
                f" of that, longest 1/{search / max(times):.0f}"
            )


def cpu_for(count: int) -> float:
    with serving() as service:
        clients = [service.connect() for _ in range(count)]
        requests = [client.send("plan", buffers=HARD, progress=True) for client in clients]
        if count > 1:
            clients[0].receive_progress()
            clients[0].call("cancel", id=requests[0])
        for client, sent in zip(clients, requests, strict=True):
            client.result_of(sent)
        return cpu_seconds(service.pid)


def sharing() -> None:
    one, eight = cpu_for(1), cpu_for(8)
    print(f"eight equal requests, one cancelled: {eight / one:.2f} times the CPU of one")


def random_buffers(count: int, every_column: bool = False) -> dict:
    rng = random.Random(1)
    problem = buffers(
        *((rng.randrange(1, 60_000), k, k + rng.randrange(3, 40)) for k in range(count))
    )
    if every_column:
        problem["id"] = [f"buffer{k}" for k in range(count)]
        problem["alignment"] = [64] * count
        problem["gaps"] = [[(k + 1, k + 2)] for k in range(count)]
    return {"buffers": problem}


def random_graph(count: int, order: str) -> dict:
    rng = random.Random(1)
    tensors = [{"id": f"{k:x}", "size": rng.randrange(1, 60_000)} for k in range(2 * count)]
    ops = [
        {
            "id": f"{k:x}",
            "inputs": [f"{rng.randrange(max(0, 2 * k - 40), 2 * k):x}"] if k else [],
            "outputs": [f"{2 * k:x}", f"{2 * k + 1:x}"],
        }
        for k in range(count)
    ]
    return {"graph": {"tensors": tensors, "ops": ops, "order": order}}


POOLS = {"pools": [{"name": "fast", "capacity": 300_000}, {"name": "slow"}]}
PROBLEMS = {
    "10,000 buffers": lambda: random_buffers(10_000),
    "100,000 buffers": lambda: random_buffers(100_000),
    "20,000 ops, any": lambda: random_graph(20_000, "any"),
    "10,000 buffers in pools": lambda: random_buffers(10_000) | POOLS,
    "500,000 buffers in pools": lambda: random_buffers(500_000, every_column=True) | POOLS,
    "20,000 ops, any, in pools": lambda: random_graph(20_000, "any") | POOLS,
    "2 million buffers with ids and gaps": lambda: random_buffers(2_000_000, every_column=True),
    "a million ops, best": lambda: random_graph(1_000_000, "best"),
}


def peak_for(message: bytes, users: int, config: str) -> str:
    with serving(config) as service:
        clients = [service.connect(ALICE + k if IS_ROOT else None) for k in range(users)]
        for client in clients:
            client.socket.sendall(message)
        estimate, outcomes = 0, []
        while clients:
            status = service.status()
            estimate = max(estimate, status["plan_memory"])
            ready = select.select([client.socket for client in clients], [], [], 0.02)[0]
            for client in [client for client in clients if client.socket in ready]:
                error = client.receive()[1]
                outcomes.append(error["code"] if error else "planned")
                clients.remove(client)
        peak, after = (own_memory(service.pid, key) // MIB for key in ("VmHWM", "VmRSS"))
        return (
            f"peak {peak} MiB, afterwards {after}, estimated {estimate // MIB},"
            f" limit {status['plan_memory_limit'] // MIB}: {', '.join(outcomes)}"
        )


def memory(only: str, users: int, limit: str) -> None:
    for name, make in PROBLEMS.items():
        if only in name:
            message = request("plan", **make(), time_limit_ms=3000)
            result = peak_for(message, users, f"[daemon]\nplan-memory = {limit}\n")
            print(f"{users} x {name}: {result}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=("time", "memory"), help="default: both")
    parser.add_argument("--only", default="", help="the problems with this in their name")
    parser.add_argument("--users", type=int, default=USERS)
    parser.add_argument("--plan-memory", default="8G")
    arguments = parser.parse_args()
    if arguments.part != "memory":
        delays()
        sharing()
    if arguments.part != "time":
        memory(arguments.only, arguments.users, arguments.plan_memory)


if __name__ == "__main__":
    main()

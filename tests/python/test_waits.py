"""Threads and tasks that wait for one another, and what they leave behind."""

import asyncio
import gc
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from package import memplan, start_python
from programs import PATIENCE, wait_until

MIB = 2**20
# Less than the library waits for a daemon that is down.
PROMPTLY = 25


@pytest.fixture
def plan():
    return memplan.plan(size=[4096])


@pytest.fixture
def small(start_daemon):
    """A connection with a budget of 1 MiB."""
    return memplan.connect(start_daemon("--memory", "1M").socket)


def run(work):
    return asyncio.run(asyncio.wait_for(work, PATIENCE))


def in_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def descriptors():
    return len(os.listdir("/proc/self/fd"))


async def until_waiters(connection, count):
    while connection.status().waiters != count:
        await asyncio.sleep(0.001)


def test_tasks_take_turns_through_a_pool_of_threads(connection, plan):
    async def step():
        with await asyncio.to_thread(connection.turn, plan, "g", wait=PATIENCE):
            await asyncio.sleep(0.001)

    async def main():
        await asyncio.gather(*(step() for _ in range(40)))

    run(main())
    assert connection.status().peak == 4096


def test_producer_waits_for_what_its_consumer_releases(small):
    whole = memplan.plan(size=[MIB])
    first = small.reserve(whole)
    with pytest.raises(memplan.NoMemoryError, match="never fit"):
        small.reserve(whole, wait=math.inf)
    with pytest.raises(memplan.TimeoutError, match="does not fit beside the caller's own"):
        small.reserve(whole, wait=0.01)

    def consume():
        wait_until(lambda: small.status().waiters == 1, "the producer waits")
        first.release()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(consume)
        assert small.reserve(whole, wait=PATIENCE).size == MIB


def test_finite_wait_for_what_nobody_can_release_fails_at_once(small):
    small.reserve(memplan.plan(size=[4096]), "kept", keep=True).release()
    for size in MIB, 2 * MIB:
        with pytest.raises(memplan.NoMemoryError):
            small.reserve(memplan.plan(size=[size]), wait=PATIENCE)


def test_finite_wait_collects_a_turn_that_garbage_holds(connection, plan):
    for release in True, True, False, False:
        cycle = [connection.turn(plan, "g", wait=0.05)]
        cycle += [cycle, cycle[0].memory(0)]
        if release:
            cycle[0].release()
        del cycle
    gc.collect()
    assert connection.status().regions == 0


@pytest.mark.parametrize("private", [False, True])
def test_hundreds_of_tasks_take_turns_in_order(daemon, plan, private):
    connection, order, before = memplan.connect(private=private), [], descriptors()
    connection.reserve(plan).release()  # or the first tasks lose their places while they send it

    async def step(number):
        async with connection.turn_async(plan, "g"), connection.reserve_async(plan, wait=math.inf):
            order.append(number)
            if number == 5:
                assert descriptors() < before + 100
            await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*map(step, range(300)))

    run(main())
    assert (order, connection.status().peak) == (list(range(300)), 8192)


def test_task_waits_for_other_tasks_but_not_for_itself(small, plan):
    half, most = (memplan.plan(size=[size]) for size in (MIB // 2, MIB - 4096))

    async def main():
        async with small.turn_async(half, "g"):
            with pytest.raises(memplan.NoMemoryError, match="task's last turn"):
                await small.turn_async(plan, "g")
            with pytest.raises(memplan.NoMemoryError, match="never fit"):
                await small.reserve_async(most, wait=math.inf)
            other = asyncio.create_task(small.reserve_async(most, wait=math.inf))
            await until_waiters(small, 1)
        async with await other as region:
            assert region.size == most.peak

    run(main())


def test_kept_region_counts_once_against_a_task(small):
    weights, scratch = (memplan.plan(size=[size]) for size in (MIB // 2, MIB // 4))
    small.reserve(weights, "w", keep=True).release()

    async def step():
        async with small.attach_async("w"), small.turn_async(scratch, "g"):
            await asyncio.sleep(0.005)

    async def main():
        await asyncio.gather(step(), step(), step())

    run(main())
    assert small.status().used == weights.peak


def test_tasks_time_out_however_many_wait(connection, plan):
    async def main():
        with connection.turn(plan, "g"):
            endless = [asyncio.create_task(connection.turn_async(plan, "g")) for _ in range(30)]
            brief = (connection.turn_async(plan, "g", wait=0.02) for _ in range(30))
            errors = await asyncio.gather(*brief, return_exceptions=True)
            assert not any(task.done() for task in endless)
        return set(map(type, errors))

    assert run(main()) == {memplan.TimeoutError}


def test_cancelling_at_any_step_leaks_nothing(connection, plan):
    async def fill(draft):
        view = draft.memory(0)
        await asyncio.sleep(0)
        view[0] = 1

    async def use(pending):
        async with pending():
            await asyncio.sleep(0)

    ways = [
        lambda: connection.turn_async(plan, "g"),
        lambda: connection.reserve_async(plan),
        lambda: connection.attach_async("never", wait=math.inf),
        lambda: connection.get_or_create_async(plan, "w", fill),
    ]

    async def main():
        for steps in range(12):
            tasks = [asyncio.create_task(use(way)) for way in ways * 18]
            for _ in range(steps):
                await asyncio.sleep(0)
            for task in tasks:
                task.cancel()
            ends = await asyncio.gather(*tasks, return_exceptions=True)
            assert {type(end) for end in ends} <= {asyncio.CancelledError, type(None)}
            wait_until(lambda: connection.status().waiters == 0, "none waits")
            wait_until(lambda: connection.status().regions == 0, "none is held")

    run(main())


def test_one_task_fills_and_another_takes_over_if_it_fails(connection, plan):
    fills = []

    async def fill(draft):
        fills.append(len(fills))
        await asyncio.sleep(0.005)
        if len(fills) == 1:
            raise KeyError
        draft.memory(0)[0] = 7

    async def main():
        makers = (connection.get_or_create_async(plan, "w", fill) for _ in range(30))
        reader = connection.attach_async("w", wait=PATIENCE)
        return await asyncio.gather(*makers, reader, return_exceptions=True)

    ends = run(main())
    regions = [end for end in ends if not isinstance(end, KeyError)]
    assert (len(regions), fills) == (30, [0, 1])
    assert {region.memory(0)[0] for region in regions} == {7}


@pytest.mark.parametrize("own_connection", [False, True])
def test_finished_threads_keep_no_descriptors_each(connection, plan, own_connection):
    views, before = [], descriptors()

    def serve():
        views.append((memplan.connect() if own_connection else connection).reserve(plan).memory(0))

    for _ in range(400):
        thread = threading.Thread(target=serve)
        thread.start()
        thread.join()
    assert (connection.status().regions, descriptors() < before + 30) == (400, True)
    views.clear()
    assert connection.status().regions == 0 and descriptors() <= before


def test_thread_waits_for_the_turns_of_finished_ones(connection, plan):
    turns = [in_thread(lambda: connection.turn(plan, "g", slots=20)) for _ in range(20)]

    def take_two():
        with connection.turn(plan, "h"), pytest.raises(memplan.NoMemoryError, match="last turn"):
            connection.turn(plan, "h")
        return connection.turn(plan, "g", slots=20).size

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(take_two)
        wait_until(lambda: connection.status().waiters == 1, "it waits")
        turns.clear()
    assert waiting.result() == 4096


def test_new_thread_does_not_inherit_an_eviction(ctl, connection, plan):
    regions = [in_thread(lambda: connection.reserve(plan)) for _ in range(10)]
    assert ctl("evict", os.getpid()).returncode == 0
    assert in_thread(lambda: connection.reserve(plan).size) == regions[0].size


def test_exit_does_not_wait_for_a_daemon_that_is_down(supervised):
    daemon = supervised()
    code = """
        connection, plan = memplan.connect(), memplan.plan(size=[1])
        regions = [connection.reserve(plan) for _ in range(300)]
        print(flush=True)
        input()
    """
    with start_python(code) as process:
        process.stdout.readline()
        daemon.kill()
        process.communicate("\n", timeout=PROMPTLY)
        assert process.returncode == 0
    daemon.start()
    wait_until(lambda: daemon.status()["regions"] == 0, "they have ended")


@pytest.mark.parametrize("asks_again", [False, True])
def test_regions_dropped_in_an_outage_end_after_it(supervised, plan, asks_again):
    daemon = supervised()
    connection = memplan.connect()
    regions = [connection.reserve(plan) for _ in range(20)] + [connection.turn(plan, "g")]
    regions.insert(1, regions.pop())
    daemon.kill()
    while regions:
        del regions[0]
    daemon.start()
    if asks_again:
        connection.turn(plan, "g", wait=0).release()
    wait_until(lambda: daemon.status()["regions"] == 0, "they have ended")


def test_cancelling_in_an_outage_lets_the_loop_go_on(supervised, plan):
    daemon = supervised()
    connection = memplan.connect()

    async def main():
        task = asyncio.create_task(connection.attach_async("never", wait=math.inf))
        await until_waiters(connection, 1)
        daemon.kill()
        task.cancel()
        await asyncio.wait([task])
        is_under_way = "memplan.cancel" in str(threading.enumerate())
        daemon.start()
        return task.cancelled() and is_under_way

    assert run(main())
    wait_until(lambda: "memplan.cancel" not in str(threading.enumerate()), "it is cancelled")
    assert connection.status().waiters == 0

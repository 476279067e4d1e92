"""Python's holds under the collector, signals, forks, copies and the daemon's end."""

import copy
import gc
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from package import memplan, run_python, start_python
from programs import PATIENCE, wait_until

np = pytest.importorskip("numpy")


@pytest.fixture
def plan():
    return memplan.plan(id=["x"], size=[4096])


def test_finalizer_in_a_cycle_still_has_its_hold(connection, plan):
    seen = []

    class Cycle:
        def __del__(self):
            with connection.reserve(plan) as other:
                other.array("x")[:] = 0xFF
                seen.append((self.view[0], self.plan["x"].size))

    with connection.reserve(plan, zero=True) as region:
        view, own_plan = region.memory("x"), memplan.plan(id=["x"], size=[5])
    cycle = Cycle()
    cycle.itself, cycle.view, cycle.plan = cycle, view, own_plan
    del cycle, view, own_plan
    gc.collect()
    assert (seen, connection.status().regions) == ([(0, 5)], 0)


@pytest.mark.parametrize(
    "work",
    [
        "connection.turn(plan, 'g').array(0)",
        "connection.get_or_create(plan, 'w', lambda draft: draft.array(0).fill(1))",
    ],
)
def test_interrupt_at_any_moment_is_heard_and_leaks_nothing(daemon, work):
    code = f"""
        import numpy, random, signal, sys
        connection, plan = memplan.connect(), memplan.plan(size=[1])
        lost = []
        sys.unraisablehook = lambda _: (lost.append(1), signal.setitimer(signal.ITIMER_REAL, 0.01))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        random.seed(1)
        for _ in range(400):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
                while True:
                    {work}
            except KeyboardInterrupt:
                pass
            status = connection.status()
            assert (status.regions, status.waiters, lost) == (0, 0, [])
    """
    run_python(code)


def test_copies_share_the_bytes_and_are_released_apart(daemon, plan):
    for private in False, True:
        connection = memplan.connect(private=private)
        for duplicate in copy.copy, copy.deepcopy:
            with duplicate(connection).turn(duplicate(plan), "g") as region:
                region.array("x")[:] = 3
                twin = duplicate(region)
            assert (twin.array("x")[0], connection.status().regions) == (3, 1)
            twin.release()
            assert connection.status().regions == 0


def test_wrong_type_is_refused(connection, plan):
    region = connection.reserve(plan)
    for call in (
        lambda: connection.reserve(region),
        lambda: connection.reserve("name", plan),
        lambda: connection.turn(None, "g"),
        lambda: connection.get_or_create(region, "w", print),
        lambda: memplan.plan(size=[1], connection="socket"),
        lambda: memplan.Plan(8),
        lambda: memplan.Region(8, None, None, None),
        lambda: memplan.Connection("socket"),
    ):
        with pytest.raises(TypeError, match="expected"):
            call()
    for wait in True, None, "1":
        with pytest.raises(memplan.InvalidError, match="seconds"):
            connection.attach("none", wait=wait)


def test_kept_error_of_an_array_does_not_keep_the_turn(connection):
    tensors = [{"id": "x", "size": 8, "kind": "external"}]
    plan = memplan.plan(graph={"tensors": tensors, "ops": [{"id": "f", "inputs": ["x"]}]})
    with pytest.raises(memplan.InvalidError) as kept, connection.turn(plan, "g") as region:
        region.array("x")
    assert connection.status().regions == 0 and "external" in str(kept.value)


def test_failed_fill_lets_another_take_over_though_its_array_lives(connection, plan):
    leaked = []

    def fill(draft):
        leaked.append(draft.array("x"))
        raise OSError

    with pytest.raises(OSError):
        connection.get_or_create(plan, "w", fill, keep=True)
    region = memplan.connect().get_or_create(plan, "w", lambda draft: None, wait=0)
    leaked[0][:] = 1
    assert not region.array("x").any()


def test_failed_fill_is_not_held_by_its_errors_cause(connection, plan):
    def load(array):
        raise OSError

    def fill(draft):
        try:
            load(draft.array("x"))
        except OSError as error:
            raise KeyError from error

    with pytest.raises(KeyError) as kept:
        connection.get_or_create(plan, "w", fill)
    assert connection.status().regions == 0 and kept.value.__cause__


def test_child_that_exits_leaves_its_parents_turn_draft_and_waits(daemon):
    code = """
        import os, sys, threading, time, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        connection, plan = memplan.connect(), memplan.plan(size=[1])

        def fork():
            if os.fork() == 0:
                connection.reserve(memplan.plan(size=[2]))
                sys.exit(0)
            assert os.wait()[1] == 0

        with connection.turn(plan, "g") as region:
            waiter = threading.Thread(target=connection.turn, args=(plan, "g"))
            waiter.start()
            while not connection.status().waiters:
                time.sleep(0.01)
            shared = connection.get_or_create(plan, "w", lambda draft: fork())
            print(connection.attach("w").published, connection.status().waiters)
        waiter.join()
    """
    assert run_python(code) == "True 1\n"


def test_arrays_are_readable_while_the_interpreter_ends(daemon):
    code = """
        import os
        connection, plan = memplan.connect(), memplan.plan(size=[1])

        class Last:
            def __del__(self, write=os.write):
                write(1, bytes(self.view))

        def fill(draft):
            draft.memory(0)[:] = b"w"

        view = connection.get_or_create(plan, "w", fill).memory(0)
        turn = connection.turn(plan, "g").array(0)
        last = Last()
        last.view = view
    """
    assert run_python(code) == "w"


def test_array_outlasts_its_daemon(daemon, start_daemon, connection, plan):
    array = connection.turn(plan, "g").array("x")
    array[:] = 7
    daemon.kill()
    start_daemon(socket=daemon.socket)
    with pytest.raises(memplan.StateLostError, match="connect anew"):
        connection.reserve(plan)
    memplan.connect().turn(plan, "g").array("x")[:] = 1
    assert (array == 7).all()


def test_evicted_array_shows_nobody_elses_writes(ctl, connection, plan):
    array = connection.turn(plan, "g").array("x")
    assert ctl("evict", os.getpid()).returncode == 0
    with memplan.connect().turn(plan, "g") as region:
        region.array("x")[:] = 1
        assert not array.any()
    with pytest.raises(memplan.DeniedError, match="evicted"):
        connection.reserve(plan)


def test_ctrl_c_ends_a_wait_for_a_draft(connection, plan):
    code = """
        connection, plan = memplan.connect(), memplan.plan(id=["x"], size=[4096])
        try:
            connection.get_or_create(plan, "w", print)
        except KeyboardInterrupt:
            print(connection.status().waiters)
    """

    def fill(draft):
        with start_python(code) as process:
            wait_until(lambda: connection.status().waiters == 1, "it waits")
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=PATIENCE)[0] == "0\n"

    connection.get_or_create(plan, "w", fill)
    assert connection.status().regions == 0


def test_turn_and_its_waiter_outlast_a_restart(supervised, plan):
    daemon = supervised()
    connection = memplan.connect()
    array = connection.turn(plan, "g").array("x")
    array[:] = 7
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(connection.turn, plan, "g", wait=PATIENCE)
        wait_until(lambda: connection.status().waiters == 1, "it waits")
        daemon.crash()
        wait_until(lambda: connection.status().waiters == 1, "it waits again")
        assert (array == 7).all()
        del array
    assert waiting.result().size >= 4096

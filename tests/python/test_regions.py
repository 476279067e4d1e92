"""Regions, turns and arrays in Python, against a real daemon."""

import math
import multiprocessing
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from package import memplan, start_python
from programs import PATIENCE, SOURCE_DIR, wait_until

np = pytest.importorskip("numpy")


@pytest.fixture
def plan():
    return memplan.plan(id=["x", "y", "empty"], size=[96, 4096, 0], alignment=64)


def test_arrays_of_any_dtype_and_shape_share_the_bytes(connection, plan):
    record = np.dtype([("when", "M8[s]"), ("what", ">f4", 2)])
    with connection.reserve(plan, "r", zero=True) as mine, connection.attach("r") as theirs:
        assert (mine.name, mine.size, theirs.plan.offsets) == ("r", 8192, plan.offsets)
        for dtype in "?", "u1", "f2", ">i4", "c16", "U2", record:
            assert mine.array("x", dtype).nbytes == 96
        mine.array("x", np.float32, (2, -1, 4))[1, 2, 3] = 1.5
        assert theirs.array(0, "f4")[-1] == 1.5
        assert theirs.memory("x")[-4:] == np.float32(1.5).tobytes()
        assert mine.array("x", "f8", ()).shape == ()
        assert mine.array("y", "i2", 5).shape == (5,)
        assert mine.array("empty", "f4", (0, 3)).shape == (0, 3)
        assert mine.array("y").ctypes.data % 64 == 0
    assert connection.status().used == 0


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("f4", 25), ("f4", (5, -1)), ("S5", None), ("f4", (-1, -1)), ("f4", (-2, -2)), (object, 1)],
)
def test_array_that_does_not_fit_is_refused(connection, plan, dtype, shape):
    with connection.reserve(plan) as region, pytest.raises(memplan.InvalidError):
        region.array("x", dtype, shape)


def test_misaligned_array_says_how_to_align_it(connection):
    region = connection.reserve(memplan.plan(size=[8], offset=[1]))
    with pytest.warns(RuntimeWarning, match="alignment=64"):
        assert not region.array(0, "f8").flags.aligned


def test_view_keeps_its_turn_after_the_with_block(connection, plan):
    with connection.turn(plan, "g") as region:
        view = region.array("y", "i4")[10:20:2]
    view[:] = 7
    with pytest.raises(memplan.InvalidError, match="released"):
        region.array("y")
    with memplan.connect() as other:
        with pytest.raises(TimeoutError):
            other.turn(plan, "g", wait=0.05)
        with other.reserve(plan) as elsewhere:
            elsewhere.array("y")[:] = 0xFF
        with pytest.raises(memplan.NoMemoryError, match="del the arrays"):
            connection.turn(plan, "g")
        connection.close()
        assert (view == 7).all()
        del view
        other.turn(plan, "g", wait=0).release()


def test_turn_held_only_by_garbage_is_collected(connection, plan):
    for _ in range(3):
        with connection.turn(plan, "g") as region:
            cycle = [region.array("x")]
            cycle.append(cycle)
            del cycle


def test_plan_outlasts_its_region_without_holding_it(connection, plan):
    with connection.reserve(plan) as region:
        kept = region.plan
    assert (connection.status().regions, kept["y"].size) == (0, 4096)


def test_threads_on_one_connection_take_turns(connection, plan):
    def take_turns(mark):
        for _ in range(25):
            with connection.turn(plan, "g") as region:
                region.array("y")[:] = mark
                assert connection.status().regions == 1
                assert (region.array("y") == mark).all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take_turns, range(4)))
    assert connection.status().peak == 8192


@pytest.mark.parametrize("call", ["turn(plan, 'g')", "attach('never', wait=float('inf'))"])
def test_ctrl_c_ends_a_wait_and_leaves_the_queue(connection, plan, call):
    code = f"""
        connection, plan = memplan.connect(), memplan.plan(size=[1])
        try:
            connection.{call}
        except KeyboardInterrupt:
            print(connection.status().waiters)
    """
    with connection.turn(plan, "g"), start_python(code) as process:
        wait_until(lambda: connection.status().waiters == 1, "it waits")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[0] == "0\n"


def test_errors_come_by_code(start_daemon, plan, tmp_path):
    with pytest.raises(memplan.UnavailableError):
        memplan.connect()
    connection = memplan.connect(start_daemon("--memory", "1M").socket)
    connection.reserve(plan, "kept", keep=True).release()
    for kind, call in [
        (memplan.ExistsError, lambda: connection.reserve(plan, "kept")),
        (memplan.NotFoundError, lambda: connection.attach("other")),
        (memplan.NotFoundError, lambda: memplan.connect(arena="none").attach("kept")),
        (memplan.TimeoutError, lambda: connection.attach("other", wait=0.01)),
        (memplan.NoMemoryError, lambda: connection.reserve(memplan.plan(size=[2**21]))),
        (memplan.InvalidError, lambda: connection.attach("kept", wait=math.nan)),
    ]:
        with pytest.raises(kind):
            call()
    connection.remove("kept")
    assert (connection.status().budget, connection.status().used) == (2**20, 0)
    connection.close()
    with pytest.raises(memplan.InvalidError, match="closed"):
        connection.status()


def test_get_or_create_fills_once_and_gives_read_only_arrays(connection, plan):
    leaked = []

    def fill(draft):
        leaked.append(draft.array("x"))
        leaked[-1][:] = 9

    with ThreadPoolExecutor(4) as pool:
        regions = list(pool.map(lambda _: connection.get_or_create(plan, "w", fill), range(4)))
    assert len(leaked) == 1
    assert all(region.published and (region.array("x") == 9).all() for region in regions)
    with pytest.raises(ValueError, match="read-only"):
        regions[0].array("x")[0] = 1
    leaked[0][:] = 1
    assert (connection.attach("w").array("x") == 9).all()


def test_failed_fill_gives_up_the_draft_even_if_its_error_is_kept(connection, plan):
    def fill(draft):
        array = draft.array("x")
        raise OSError(array.size)

    with pytest.raises(OSError) as kept:
        connection.get_or_create(plan, "w", fill)
    assert connection.status().regions == 0
    assert connection.get_or_create(plan, "w", lambda _: None, wait=0).published and kept.value


def double(region):
    with region:
        region.array("x", "i4")[:] *= 2


def run_worker(method, target, *arguments):
    worker = multiprocessing.get_context(method).Process(target=target, args=arguments)
    worker.start()
    worker.join(PATIENCE)
    return worker.exitcode


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_named_region_is_passed_to_a_worker(connection, plan, method):
    with connection.reserve(plan, "r") as region:
        array = region.array("x", "i4")
        array[:] = 21
        assert run_worker(method, double, region) == 0
        with multiprocessing.get_context(method).Pool(1) as pool:
            pool.apply(double, [region])
    assert (array == 84).all()


def test_region_that_cannot_be_found_again_is_refused(connection, plan):
    with connection.reserve(plan) as unnamed:
        with pytest.raises(memplan.InvalidError, match="with a name"):
            pickle.dumps(unnamed)
        assert run_worker("fork", double, unnamed) == 1
    with connection.reserve(plan, "r") as region:
        pickled = pickle.dumps(region)
    successor = connection.reserve(memplan.plan(id=["x"], size=[96]), "r")
    with successor, pytest.raises(memplan.NotFoundError, match="another has its name"):
        pickle.loads(pickled).array("x")


def test_forked_child_uses_the_connection_and_published_arrays(connection, plan):
    array = connection.get_or_create(plan, "w", lambda draft: draft.array("x").fill(3)).array("x")

    def child():
        with connection.turn(plan, "g") as region:
            region.array("x")[:] = array
            sys.exit(int(region.array("x")[5]))

    assert run_worker("fork", child) == 3


def test_handoff_example_runs(daemon):
    example = SOURCE_DIR / "client" / "examples" / "handoff.py"
    done = subprocess.run([sys.executable, example, "1"], capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr, done.stdout.count(b" ms")) == (0, b"", 4)
    assert daemon.status()["peak"] == 64 << 20


def test_shape_may_be_an_array_and_a_dtype_may_have_a_shape(connection, plan):
    with connection.reserve(plan) as region:
        assert region.array("x", "f4", np.array([2, -1])).shape == (2, 12)
        assert region.array("x", "f4", np.int8(2)).shape == (2,)
        assert region.array("x", "(2,3)f4").shape == (4, 2, 3)


def test_dlpack_capsule_keeps_the_region(connection, plan):
    with connection.reserve(plan) as region:
        capsule = region.array("x").__dlpack__()
    assert connection.status().regions == 1
    del capsule
    assert connection.status().regions == 0


def test_new_turn_does_not_overtake_one_that_waits(start_daemon):
    start_daemon("--memory", "1M")
    connection = memplan.connect()
    small, large = (memplan.plan(size=[size]) for size in (4096, 2**20))
    with ThreadPoolExecutor(1) as pool, connection.reserve(small):
        waiting = pool.submit(connection.turn, large, "g", slots=2, wait=PATIENCE)
        wait_until(lambda: connection.status().waiters == 1, "it waits")
        with pytest.raises(TimeoutError):
            memplan.connect().turn(small, "g", slots=2, wait=0.05)
    assert waiting.result().size == 2**20

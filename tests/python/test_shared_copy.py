"""Arrays that are shared by content."""

import mmap
import multiprocessing
import os
import sys

import pytest
from package import memplan, run_python
from programs import PATIENCE

np = pytest.importorskip("numpy")
SIZE = 8 * mmap.PAGESIZE


def table():
    return np.arange(SIZE // 4 + 5, dtype=np.int32)


def test_equal_bytes_are_held_once_wherever_they_lay(daemon):
    first = memplan.shared_copy(table(), "table")
    code = f"""
        import numpy as np
        shifted = np.arange(-3, {first.size}, dtype=np.int32)[3:]
        mine = memplan.shared_copy(shifted, "table")
        print(memplan.connect().status().used, mine.sum())
        mine[:] = 0
    """
    assert run_python(code) == f"{SIZE} {table().sum()}\n"
    other = memplan.shared_copy(table() + 1, "table")
    assert daemon.status()["used"] == 2 * SIZE
    assert (first == table()).all() and (other == first + 1).all()


def test_kept_pages_outlast_the_copy_and_serve_the_next(daemon):
    for _ in range(2):
        assert (memplan.shared_copy(table(), "table", keep=True) == table()).all()
        status = daemon.status()
        assert (status["used"], status["kept"]) == (SIZE, SIZE)


def test_sharing_lasts_as_long_as_a_view_and_leaks_nothing(daemon):
    connection = memplan.connect()
    memplan.shared_copy(table(), "first", connection=connection)
    descriptors = len(os.listdir("/proc/self/fd"))
    for _ in range(3):
        array = memplan.shared_copy(table(), "table", connection=connection)
        with pytest.raises(ValueError, match="does not own"):
            array.resize(10 * SIZE, refcheck=False)
        view = array[7:]
        del array
        assert daemon.status()["used"] == SIZE and view[0] == 7
        del view
        assert daemon.status()["used"] == 0
    assert len(os.listdir("/proc/self/fd")) <= descriptors


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6000.0).reshape(60, 100).T,
        np.arange(6000)[::-2],
        np.broadcast_to(np.arange(100), (50, 100)),
        np.arange(3000).astype("datetime64[s]"),
        np.ones(3000, [("a", ">i2"), ("b", "U3")]),
        np.array(5),
        np.empty((0, 3)),
    ],
)
def test_copy_has_the_values_and_form(daemon, array):
    copy = memplan.shared_copy(array, "odd")
    assert (copy.dtype, copy.shape, copy.flags.fnc) == (array.dtype, array.shape, array.flags.fnc)
    assert (copy == array).all()


@pytest.mark.parametrize("bad", [np.array([None]), np.ma.array([1], mask=[1])])
def test_array_that_is_more_than_its_bytes_is_refused(daemon, bad):
    with pytest.raises(memplan.InvalidError):
        memplan.shared_copy(bad, "bad")


def test_spent_budget_is_an_error(start_daemon):
    daemon = start_daemon("--memory", "1M")
    with pytest.raises(memplan.NoMemoryError):
        memplan.shared_copy(np.ones(2 << 20, np.uint8), "table")
    assert daemon.status()["used"] == 0


def test_copy_outlasts_the_daemon_in_a_forked_child(daemon):
    array = memplan.shared_copy(table(), "table")
    daemon.kill()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(5 if (array == table()).all() else 1)
    )
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 5

"""memplan.plan, with no service running."""

import csv
import json
import os
import pickle
import random
import signal

import pytest
from package import memplan, run_python, start_python
from programs import DATA_DIR, PATIENCE

THREE = {"size": [100, 80, 60], "lower": [0, 1, 2], "upper": [2, 3, 4]}
GRAPHS = sorted((DATA_DIR / "cases" / "graph").glob("*.json"))


def test_lists_are_planned():
    plan = memplan.plan(**THREE, id=["a", "b", "é"])
    assert (plan.peak, plan.bound, plan.optimal, len(plan)) == (180, 180, True, 3)
    assert plan["é"] == plan[2] == plan[-1] == ("é", 60, plan.offsets[2], 2, 4)
    assert [buffer.id for buffer in plan] == ["a", "b", "é"]
    assert "b" in plan and "c" not in plan
    with pytest.raises(memplan.NotFoundError):
        plan["c"]
    with pytest.raises(IndexError):
        plan[3]


def test_arrays_of_any_number_type_are_planned():
    np = pytest.importorskip("numpy")
    for dtype in np.int8, np.uint64, np.float32:
        columns = {name: np.array(values, dtype) for name, values in THREE.items()}
        assert memplan.plan(**columns, id=np.arange(3), alignment=np.int64(1)).peak == 180
    assert memplan.plan(size=list(np.array([1, 2]))).peak == 3


def test_optional_columns_and_options_are_obeyed():
    assert memplan.plan(size=[]).peak == 0
    assert memplan.plan(size=(n for n in (3, 4))).peak == 7
    assert memplan.plan(size=[1, 1], alignment=64).peak == 65
    assert memplan.plan(size=[1, 1], alignment=[None, 8], offset=[0, None]).offsets == [0, 8]
    assert memplan.plan(size=[5, 5], lower=[0, 3], upper=[9, 4], gaps=[[(2, 6)], None]).peak == 5
    windows = [[(2, 6, 0, 2)], None]
    assert memplan.plan(size=[5, 5], lower=[0, 3], upper=[9, 4], gaps=windows).offsets == [0, 2]
    assert memplan.plan(**THREE, strategy="basic", threads=1, time_limit=0.5).peak == 240
    with pytest.raises(memplan.NoFitError):
        memplan.plan(**THREE, capacity=179)


def as_json(plan):
    return [buffer._asdict() for buffer in plan]


def test_real_problem_gives_what_memplanctl_gives(ctl):
    path = DATA_DIR / "resnet50_train.csv"
    with path.open() as file:
        rows = list(csv.DictReader(file))
    plan = memplan.plan(**{key: [int(row[key]) for row in rows] for key in THREE})
    assert as_json(plan) == json.loads(ctl("plan", path, "--json").stdout)["buffers"]


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.stem)
def test_graph_gives_what_memplanctl_gives(ctl, path):
    expected = json.loads(ctl("plan", path, "--json").stdout)
    plan = memplan.plan(graph=json.loads(path.read_text()))
    assert (plan.peak, plan.sequence) == (expected["peak"], expected["order"])
    fields = memplan.Buffer._fields
    assert as_json(plan) == [{key: each[key] for key in fields} for each in expected["buffers"]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "either size"),
        ({"size": [1], "graph": {}}, "either size"),
        ({"size": 5}, "size must be a list"),
        ({"size": [1, -1]}, "buffer 1: size must be a whole number"),
        ({"size": [2**64 + 1]}, "whole number"),
        ({"size": [1.5]}, "whole number"),
        ({"size": [float("nan")]}, "whole number"),
        ({"size": [float("inf")]}, "whole number"),
        ({"size": ["8"]}, "whole number"),
        ({"size": [1], "lower": [0]}, "both lower and upper"),
        ({"size": [1], "lower": [0, 0], "upper": [1]}, "lower has 2 items"),
        ({"size": [1], "lower": [3], "upper": [3]}, "upper"),
        ({"size": [1, 1], "id": "ab"}, "id must be a list"),
        ({"size": [1], "id": ["a\0b"]}, "without NUL"),
        ({"size": [1], "id": ["\ud800"]}, "UTF-8"),
        ({"size": [1], "alignment": 0}, "alignment"),
        ({"size": [1], "gaps": [[(1, 2, 3)]]}, "pairs"),
        ({"size": [1], "strategy": "fast"}, "fast"),
        ({"size": [1], "time_limit": -1}, "seconds"),
        ({"graph": {"tensor": []}}, "unknown key 'tensor'"),
        ({"graph": {"tensors": [{"id": "a"}]}}, r"tensors\[0\]: size"),
        ({"graph": {"tensors": [{"id": "a", "size": 1, "kind": "x"}]}}, "kind must be one of"),
        ({"graph": {"ops": [{"id": "f", "inputs": "x"}]}}, r"ops\[0\]: inputs must be a list"),
        ({"graph": {"ops": [{"id": "f", "inputs": ["x"]}]}}, '"x"'),
    ],
)
def test_bad_problem_is_refused(arguments, words):
    with pytest.raises(memplan.InvalidError, match=words):
        memplan.plan(**arguments)


def test_error_has_its_code_and_buffer_even_after_pickling():
    with pytest.raises(ValueError) as caught:
        memplan.plan(size=[1, 1], lower=[0, 5], upper=[1, 2])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code, copy.buffer) == (memplan.InvalidError, "invalid", 1)


def test_planning_leaves_no_descriptor_or_child():
    before = os.listdir("/proc/self/fd")
    memplan.plan(**THREE)
    with pytest.raises(memplan.NoFitError):
        memplan.plan(**THREE, capacity=1)
    assert os.listdir("/proc/self/fd") == before
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


def test_ctrl_c_ends_a_search_while_other_threads_run():
    generator = random.Random(1)
    lower = [generator.randrange(60) for _ in range(600)]
    problem = {
        "lower": lower,
        "upper": [step + generator.randrange(1, 20) for step in lower],
        "size": [generator.randrange(1, 999) for _ in lower],
        "alignment": [generator.choice([7, 64, 101]) for _ in lower],
    }
    code = f"""
        import threading
        threading.Timer(0.5, print, ["searching"]).start()
        try:
            memplan.plan(**{problem}, time_limit={10 * PATIENCE}, threads=1)
        except KeyboardInterrupt:
            print("interrupted")
    """
    with start_python(code) as process:
        assert process.stdout.readline() == "searching\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[0] == "interrupted\n"


def test_numpy_and_torch_are_optional():
    code = """
        import sys
        with memplan.connect(private=True).reserve(memplan.plan(size=[4])) as region:
            region.memory(0)[:] = b"abcd"
        print({"numpy", "torch"} & set(sys.modules))
    """
    assert run_python(code) == "set()\n"


def test_data_frame_with_empty_cells_is_planned():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({**THREE, "id": ["a", None, "c"], "offset": [None, 0, None]})
    for each in frame, frame.convert_dtypes(), frame.set_axis([7, 8, 9]):
        plan = memplan.plan(**each)
        assert (plan.peak, plan[1].id, plan[1].offset) == (180, "1", 0)


def test_nan_is_none_in_an_optional_column_and_a_set_is_no_column():
    np = pytest.importorskip("numpy")
    plan = memplan.plan(size=[np.array(1), 1], offset=np.array([np.nan, 0]), alignment=np.array(8))
    assert plan.offsets == [8, 0]
    with pytest.raises(memplan.InvalidError, match="size must be a list"):
        memplan.plan(size={100, 80})


def test_status_counts_the_plans(connection):
    memplan.plan(**THREE, connection=connection)
    status = connection.status()
    assert (status.plans, status.planning, status.plan_queue) == (1, 0, 0)

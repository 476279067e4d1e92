"""Tensors of regions, sent to other processes."""

import multiprocessing
import os
import pickle
import time
from multiprocessing.reduction import ForkingPickler

import pytest
from package import memplan, run_python
from programs import PATIENCE

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
torch.set_num_threads(1)
fork = multiprocessing.get_context("fork")


def plan():
    return memplan.plan(size=[64, 8192], alignment=64)


def sent(value):
    """As a queue does it."""
    return pickle.loads(ForkingPickler.dumps(value))


def await_regions(daemon, count):
    deadline = time.monotonic() + PATIENCE
    while daemon.status()["regions"] != count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(params=["tensor", "from_numpy", "parameter"])
def make(request):
    def make(region):
        if request.param == "from_numpy":
            return torch.from_numpy(region.array(1, "float32")[3:])
        tensor = memplan.torch.tensor(region, 1, torch.float32)[3:]
        return torch.nn.Parameter(tensor) if request.param == "parameter" else tensor

    return make


def test_both_sides_stay_in_a_named_region(daemon, make):
    region = memplan.connect().reserve(plan(), "frame", zero=True)
    mine = make(region)
    theirs = sent(mine)
    assert (type(theirs), theirs.requires_grad) == (type(mine), mine.requires_grad)
    mine.data[0], theirs.data[1] = 1, 2
    assert region.array(1, "float32")[3:5].tolist() == theirs[:2].tolist() == [1, 2]
    sent(theirs).data[2] = 3
    assert mine[2] == 3


@pytest.mark.parametrize("kind", ["unnamed", "turn", "private"])
def test_region_that_cannot_be_attached_is_copied_once(daemon, make, kind):
    connection = memplan.connect(private=kind == "private")
    if kind == "turn":
        region = connection.turn(plan(), "group")
    else:
        region = connection.reserve(plan(), "frame" if kind == "private" else None)
    mine = make(region)
    mine.data[:] = 7
    whole, part = sent((mine, mine.data[1::2]))
    mine.data[0], part[0] = 1, 2
    assert region.array(1, "float32")[3:5].tolist() == [1, 7]
    assert whole[:3].tolist() == [7, 2, 7]
    del region, mine
    assert connection.status().regions == 0


def test_region_is_held_while_its_tensor_is_under_way_and_no_longer(daemon):
    with memplan.connect().reserve(plan(), "frame") as region:
        message = ForkingPickler.dumps(memplan.torch.tensor(region, 0).fill_(5))
    tensor = pickle.loads(message)
    memplan.connect().attach("frame").memory(0)[0] = 6
    assert tensor[:2].tolist() == [6, 5]
    del tensor
    await_regions(daemon, 0)


def test_many_tensors_of_a_region_cost_the_descriptors_of_one(daemon):
    mine = memplan.torch.tensor(memplan.connect().reserve(plan(), "frame"), 0)
    received = [sent(mine)]
    before = len(os.listdir("/proc/self/fd"))
    received += [sent(mine) for _ in range(30)]
    # The sender may not have closed the last receipt yet.
    assert len(os.listdir("/proc/self/fd")) <= before + 1


def test_region_that_has_lost_its_name_arrives_as_a_copy(daemon):
    connection = memplan.connect()
    with connection.reserve(plan(), "frame") as region:
        message = ForkingPickler.dumps(memplan.torch.tensor(region, 1).fill_(5))
    connection.remove("frame")
    successor = connection.reserve(plan(), "frame", zero=True)
    with successor, pytest.warns(RuntimeWarning, match="arrives as a copy"):
        assert pickle.loads(message).tolist() == [5] * 8192
    await_regions(daemon, 0)


def test_weights_arrive_with_the_senders_writes_and_no_others(daemon):
    model = torch.nn.Linear(100, 100).requires_grad_(False)
    model.register_buffer("row", model.weight[1])
    memplan.torch.share_weights(model, "net")
    address = model.weight.data_ptr()
    model.weight[50, 50], model.bias[99] = 3, 4
    message = ForkingPickler.dumps(model)
    assert len(message) < 20000
    first = pickle.loads(message)
    first.row[0] = 9
    assert first.weight[1, 0] == 9 != model.weight[1, 0]
    second = sent(model)
    assert torch.equal(second.weight, model.weight) and torch.equal(second.bias, model.bias)
    assert model.weight.data_ptr() == address
    del model, first
    assert daemon.status()["regions"] == 1
    del second
    await_regions(daemon, 0)


def test_share_memory_moves_only_what_others_could_not_write_and_says_so(daemon):
    region = memplan.connect().reserve(plan(), "frame", zero=True)
    memplan.torch.tensor(region, 0).share_memory_()[0] = 1
    assert region.memory(0)[0] == 1
    model = torch.nn.Linear(4, 4)
    memplan.torch.share_weights(model, "net")
    with pytest.warns(RuntimeWarning, match="moves this tensor"):
        model.share_memory()
    sent(model).bias.data[0] = 8
    assert model.bias[0] == 8


def test_other_tensors_go_as_before(daemon):
    held = memplan.torch.tensor(memplan.connect().reserve(plan()), 0)
    mine = torch.zeros(4)
    theirs, nothing = sent((mine, torch.empty(0)))
    theirs[0] = 1
    assert mine[0] == 1 and mine.is_shared() and not held.is_shared() and not nothing.numel()


def test_queue_carries_a_region_from_a_child_that_lets_go(daemon):
    queue, done = fork.Queue(), fork.Event()

    def produce():
        with memplan.connect().reserve(plan(), "frame") as region:
            queue.put(memplan.torch.tensor(region, 1).fill_(5))
        queue.close()
        queue.join_thread()
        done.set()
        time.sleep(PATIENCE)

    child = fork.Process(target=produce)
    child.start()
    try:
        assert done.wait(PATIENCE)
        tensor = queue.get(timeout=PATIENCE)
    finally:
        child.kill()
        child.join()
    memplan.connect().attach("frame").memory(1)[0] = 6
    assert tensor[:2].tolist() == [6, 5]


def test_data_loader_yields_rows_of_the_region(daemon):
    region = memplan.connect().reserve(plan(), "rows", zero=True)

    class Rows(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return memplan.torch.tensor(region, 1, shape=(4, -1))[index].fill_(index + 1)

    options = {"num_workers": 1, "multiprocessing_context": fork, "timeout": PATIENCE}
    rows = list(torch.utils.data.DataLoader(Rows(), batch_size=None, **options))
    region.array(1)[::2048] += 10
    assert [row[:2].tolist() for row in rows] == [[11, 1], [12, 2], [13, 3], [14, 4]]


def test_spawned_process_gets_model_and_tensors_when_torch_is_imported_last(daemon):
    child = (
        "import memplan\n"
        "named[0] = model(unnamed).item()\n"
        "print(memplan.connect().status().regions, model.weight.is_shared())"
    )
    code = f"""
        import multiprocessing
        connection, plan = memplan.connect(), memplan.plan(size=[8], alignment=64)
        arrays = [connection.reserve(plan, name).array(0, "float32") for name in ("out", None)]
        import torch
        named, unnamed = map(torch.from_numpy, arrays)
        multiprocessing.reduction.ForkingPickler.dumps(unnamed)
        unnamed[:] = 3
        model = torch.nn.Linear(2, 1, bias=False)
        torch.nn.init.ones_(model.weight)
        memplan.torch.share_weights(model, "net")
        names = dict(model=model, named=named, unnamed=unnamed)
        child = multiprocessing.get_context("spawn").Process(target=exec, args=({child!r}, names))
        child.start()
        del model, names
        child.join()
        print(arrays[0][0], arrays[1].tolist())
    """
    assert run_python(code) == "3 False\n6.0 [3.0, 3.0]\n"


def test_tensor_that_is_shared_by_content_stays_so(daemon):
    mine = memplan.torch.shared_copy(torch.arange(4096), "table")
    assert torch.equal(sent(mine), mine) and daemon.status()["regions"] == 1
    with pytest.warns(RuntimeWarning, match="moves this tensor"):
        mine.share_memory_()
    assert torch.equal(mine, torch.arange(4096)) and daemon.status()["regions"] == 0

"""memplan.torch."""

import copy
import multiprocessing
import sys

import pytest
from conftest import PATIENCE
from package import memplan, run_python

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
nn = torch.nn
# Its thread pool does not survive a fork.
torch.set_num_threads(1)

MODEL = """
import torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)).eval()
image = torch.rand(1, 3, 9, 9)
"""


def built():
    names = {}
    exec(MODEL, names)
    return names["model"], names["image"]


def test_tensor_shares_the_bytes_and_keeps_the_region(daemon):
    with memplan.connect().reserve(memplan.plan(size=[24]), zero=True) as region:
        tensor = memplan.torch.tensor(region, 0, torch.bfloat16, (3, -1))[1]
        tensor[0] = 1
        assert region.memory(0)[8:10] == b"\x80\x3f"
    assert daemon.status()["regions"] == 1
    del tensor
    assert daemon.status()["regions"] == 0


def test_separate_workers_hold_one_copy_and_give_the_same_output(daemon):
    model, image = built()
    expected = model(image)
    size = memplan.torch.share_weights(model, "net").size
    assert torch.equal(model(image), expected)
    code = MODEL + "memplan.torch.share_weights(model, 'net')\nprint(model(image).tolist())"
    assert run_python(code) == f"{expected.tolist()}\n"
    assert (daemon.status()["used"], daemon.status()["peak"]) == (size, size)
    del model, expected
    assert daemon.status()["used"] == 0


def test_tied_strided_and_odd_weights_keep_their_form(daemon):
    model = nn.ModuleDict({"embed": nn.Embedding(64, 64), "head": nn.Linear(64, 64, bias=False)})
    model.head.weight = model.embed.weight
    model.transposed = nn.Parameter(model.embed.weight.data.t()[1:])
    model.conv = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    for name, value in {
        "half_": torch.tensor([float("nan"), 1], dtype=torch.bfloat16),
        "mask": torch.tensor([True, False]).expand(3, 2),
        "scalar": torch.tensor(7),
        "nothing": torch.empty(0),
    }.items():
        model.register_buffer(name, value, persistent=False)
    weights = [*model.parameters(), *model.buffers()]
    before = [(repr(each.tolist()), each.stride(), each.requires_grad) for each in weights]
    region = memplan.torch.share_weights(model, "odd")
    assert [(repr(each.tolist()), each.stride(), each.requires_grad) for each in weights] == before
    assert model.head.weight is model.embed.weight
    assert model.transposed.data_ptr() == model.embed.weight.data_ptr() + 4
    assert region.plan.peak < 2 * 64 * 64 * 4


@pytest.mark.parametrize("change", ["values", "shape", "dtype"])
def test_another_model_under_the_name_is_refused_and_unchanged(daemon, change):
    first = nn.Linear(4, 6, bias=False)
    other = copy.deepcopy(first).requires_grad_(False)
    if change == "values":
        other.weight[5, 3] += 1
    else:
        other.weight.data = other.weight.data.view((4, 6) if change == "shape" else torch.int32)
    address = other.weight.data_ptr()
    memplan.torch.share_weights(first, "net")
    with pytest.raises(memplan.ExistsError, match="use another name"):
        memplan.torch.share_weights(other, "net")
    assert other.weight.data_ptr() == address


def test_write_stays_with_its_worker(daemon):
    (writer, image), (reader, _) = built(), built()
    expected = reader(image)
    for model in writer, reader:
        memplan.torch.share_weights(model, "net")
    writer.train()(image).square().sum().backward()
    torch.optim.SGD(writer.parameters(), lr=1).step()
    assert not torch.equal(writer.eval()(image), expected)
    assert torch.equal(reader(image), expected)


def test_forked_child_reads_the_weights(daemon):
    model, image = built()
    expected = model(image)
    memplan.torch.share_weights(model, "net")
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(5 if torch.equal(model(image), expected) else 1)
    )
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 5


@pytest.mark.filterwarnings("ignore:Lazy modules")
def test_weights_without_plain_bytes_are_refused(daemon):
    sparse = nn.Module()
    sparse.register_buffer("eye", torch.eye(2).to_sparse())
    for module in nn.Linear(2, 2, device="meta"), nn.LazyLinear(2), sparse:
        with pytest.raises(memplan.InvalidError):
            memplan.torch.share_weights(module, "net")
    assert memplan.torch.share_weights(nn.ReLU(), "none").plan.peak == 0

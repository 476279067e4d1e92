"""memplan.torch."""

import copy
import io
import multiprocessing
import sys
import textwrap

import pytest
from package import memplan, run_python
from programs import PATIENCE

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


class Wrapper(torch.Tensor):
    """As a quantised or distributed tensor, it has no bytes of its own."""

    @staticmethod
    def __new__(cls):
        return torch.Tensor._make_wrapper_subclass(cls, (64,))

    @classmethod
    def __torch_dispatch__(cls, *arguments):
        raise NotImplementedError


@pytest.mark.parametrize("make", [Wrapper, lambda: torch.tensor([1j]).conj()])
def test_weight_that_is_not_its_bytes_is_refused(daemon, make):
    module = nn.Module()
    module.register_buffer("odd", make())
    with pytest.raises(memplan.InvalidError, match="plain bytes"):
        memplan.torch.share_weights(module, "net")


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(4, 4, 2),
        lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4)),
        lambda: nn.TransformerEncoderLayer(4, 2, 8),
    ],
)
def test_module_is_shared_again_and_under_another_name(daemon, make):
    model, x = make().eval(), torch.rand(3, 2, 4)
    expected = model(x)[0].detach()
    for name in "first", "first", "second":
        size = memplan.torch.share_weights(model, name).size
        assert torch.equal(model(x)[0], expected)
        assert daemon.status()["used"] == size


@pytest.mark.parametrize("made_inside", [False, True])
@pytest.mark.parametrize("shared_inside", [False, True])
def test_inference_mode_leaves_weights_as_they_were(daemon, made_inside, shared_inside):
    with torch.inference_mode(made_inside):
        model = nn.Linear(4, 4)
    with torch.inference_mode(shared_inside):
        memplan.torch.share_weights(model, "net")
    assert model.weight.is_inference() == made_inside
    if not made_inside:
        model(torch.rand(4, requires_grad=True)).sum().backward()
        assert model.weight.grad.any()


def test_weights_tied_by_storage_stay_tied_in_a_copy(daemon):
    model = nn.Module()
    model.register_buffer("whole", torch.zeros(4))
    model.register_buffer("part", model.whole[2:])
    memplan.torch.share_weights(model, "net")
    twin = copy.deepcopy(model)
    twin.part += 1
    assert (twin.whole.tolist(), model.whole.tolist()) == ([0, 0, 1, 1], [0] * 4)


def test_weights_mapped_from_a_file_are_shared_with_loaded_ones(daemon, tmp_path):
    (loaded, image), (mapped, _) = built(), built()
    for name, weight in mapped.named_parameters():
        path = tmp_path / name
        path.write_bytes(bytes(4) + weight.detach().numpy().tobytes())
        flat = torch.from_file(str(path), size=1 + weight.numel(), dtype=weight.dtype)
        weight.data = flat[1:].view(weight.shape)
    for model in mapped, loaded:
        memplan.torch.share_weights(model, "net")
    assert torch.equal(mapped(image), loaded(image)) and daemon.status()["regions"] == 1


def test_six_workers_start_at_once(daemon):
    code = """
        import multiprocessing
        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(7, timeout=120)

        def work():
            barrier.wait()
            memplan.torch.share_weights(model, "net")
            barrier.wait()
            barrier.wait()

        for _ in range(6):
            context.Process(target=work).start()
        barrier.wait()
        barrier.wait()
        status = memplan.connect().status()
        print(status.regions, status.peak == status.used)
        barrier.wait()
    """
    assert run_python(MODEL + textwrap.dedent(code)) == "1 True\n"


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.rnn = nn.Linear(64, 64), nn.Linear(64, 64), nn.LSTM(64, 64)
        self.register_buffer("gain", torch.rand(64))

    def forward(self, x):
        x = self.first(x) if x.sum() > 0 else self.second(x)
        return self.rnn(x)[0] * self.gain


def test_frozen_module_shares_its_constants(daemon, recwarn):
    eager, x = Mixed().eval(), torch.rand(2, 1, 64)
    size = sum(4 * each.numel() for each in eager.state_dict().values())
    saved = torch.jit.freeze(torch.jit.script(eager)).save_to_buffer()
    warm, cold = (torch.jit.load(io.BytesIO(saved)) for _ in range(2))
    expected = [warm(x) for _ in range(3)][-1]
    for model in warm, cold:
        region = memplan.torch.share_weights(model, "net")
        assert region.plan.peak == size and torch.allclose(model(x), expected)
        # It computes with the region's bytes, and not with a copy that it has kept.
        for buffer in region.plan:
            memplan.torch.tensor(region, buffer.id).zero_()
        assert not model(x).any()
    assert daemon.status()["regions"] == 1
    assert not [each for each in recwarn if "stay private" in str(each.message)]


@pytest.mark.parametrize("form", ["eager", "scripted", "frozen"])
def test_quantised_module_shares_the_rest_and_warns_of_what_is_packed(daemon, form):
    model, x = (
        torch.quantization.quantize_dynamic(Mixed().eval(), {nn.Linear}),
        torch.rand(2, 1, 64),
    )
    model = model if form == "eager" else torch.jit.script(model)
    model = torch.jit.freeze(model) if form == "frozen" else model
    expected = model(x)
    with pytest.warns(RuntimeWarning, match=r"about 8,704 bytes .* \(4,352 bytes\); 133,376 bytes"):
        assert memplan.torch.share_weights(model, "net").plan.peak == 133376
    assert torch.allclose(model(x), expected)


def test_weights_in_onednns_layout_are_warned_of(daemon):
    model = torch.jit.script(nn.Sequential(nn.Conv2d(8, 8, 3, bias=False)).eval())
    with pytest.warns(RuntimeWarning, match="about 2,304 bytes"):
        memplan.torch.share_weights(torch.jit.optimize_for_inference(model), "net")


def test_quantised_tensors_are_shared_with_their_scales(daemon):
    model, values = nn.Module(), torch.rand(2, 64)
    scales, zeros = torch.tensor([0.1, 0.01]), torch.tensor([0, 3])
    model.register_buffer("whole", torch.quantize_per_tensor(values, 0.1, 2, torch.qint32).t())
    model.register_buffer("rows", torch.quantize_per_channel(values, scales, zeros, 0, torch.qint8))
    before = [each.dequantize().tolist() for each in model.buffers()]
    region = memplan.torch.share_weights(model, "net")
    assert [each.dequantize().tolist() for each in model.buffers()] == before
    for name, weight in model.named_buffers():
        assert weight.data_ptr() == memplan.torch.tensor(region, name).data_ptr()


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.rand(64, 128).to(torch.bfloat16).t(),
        lambda: torch.rand(4, 8, 16, 16).to(memory_format=torch.channels_last),
        lambda: torch.rand(8192)[::2],
        lambda: nn.Parameter(torch.rand(4096)),
    ],
)
def test_equal_tensors_are_shared_by_content_until_they_are_freed(daemon, make):
    source = make()
    first, second = (memplan.torch.shared_copy(each, "t") for each in (source, source.clone()))
    assert (first.dtype, first.stride()) == (source.dtype, source.clone().stride())
    first.zero_()
    assert torch.equal(second, source) and daemon.status()["regions"] == 1
    with pytest.raises(RuntimeError, match="not resizable"):
        first.resize_(1 << 20)
    del first, second
    assert daemon.status()["regions"] == 0


def test_a_kept_shared_copy_outlasts_its_tensor(daemon):
    memplan.torch.shared_copy(torch.arange(1 << 16), "t", keep=True)
    assert daemon.status()["kept"] == 8 << 16


def test_shared_copy_takes_an_empty_tensor_and_no_sparse_one(daemon):
    assert memplan.torch.shared_copy(torch.empty(0, 3), "t").shape == (0, 3)
    with pytest.raises(memplan.InvalidError, match="sparse"):
        memplan.torch.shared_copy(torch.eye(2).to_sparse(), "t")


@pytest.mark.parametrize("convert", [lambda model: model, torch.jit.script])
def test_tensors_that_are_plain_attributes_are_warned_of(daemon, recwarn, convert):
    memplan.torch.share_weights(convert(Mixed()), "declared")
    assert not [each for each in recwarn if "stay private" in str(each.message)]
    model = Mixed()
    model.first.table, model.tables = torch.rand(100), [torch.rand(10)]
    expected = r"about 440 bytes .* plain attributes .* 'first.table' \(400 bytes\), 'tables\[0\]'"
    with pytest.warns(RuntimeWarning, match=expected):
        memplan.torch.share_weights(convert(model), "net")

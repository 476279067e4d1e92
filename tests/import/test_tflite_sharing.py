"""--overlap and --in-place for TFLite: the permissions, the record in the model, the warnings."""

import html
import itertools
import json
import math
import random

import pytest
import tflite_model as tf
from tflite_model import PLAN, Byte, chain, model, op, subgraph, tensor, words

pytestmark = tf.needs_importer

CONV, DEPTHWISE, DEQUANTIZE, MAX_POOL, RELU, SOFTMAX, PAD = 3, 4, 6, 17, 19, 25, 34
SQUEEZE, QUANTIZE, BATCH_MATMUL = 43, 114, 126
SAME, VALID, INT16 = 0, 1, 7
OVERLAP = ("--overlap", "reference")
RECORD = "memplan.sharing"
KERNELS = "TFLite Micro's reference kernels at commit 90b983c"


def single(code, inputs, output, options=None, order=None, buffers=(b"w",)):
    each = op(order or range(len(inputs)), [len(inputs)], code) | (options or {})
    given = [i for i, operand in enumerate(inputs) if not operand[2]]
    return model(subgraph([*inputs, output], given, [len(inputs)], [each]), buffers=buffers)


def conv(out=(1, 8, 8, 4), kind=1, stride=1):
    """Its lead is 39: a row, a pixel and three channels."""
    inputs = [tensor("x", 1, 8, 8, 4), tensor("w", 4, 3, 3, 4, buffer=1)]
    return single(CONV, inputs, tensor("y", *out), {3: Byte(kind), 4: {1: stride, 2: stride}})


def planned(root, offsets, record=None):
    buffers = [*root[4], {0: words(1, len(root[2]), len(offsets), *offsets)}, {0: record}]
    entries = [{0: PLAN, 1: len(buffers) - 2}, {0: RECORD, 1: len(buffers) - 1}]
    return root | {4: buffers, 6: entries if record else entries[:1]}


@pytest.fixture
def ops_of(ctl, tmp_path):
    def convert(root, *flags):
        result = ctl("convert", tf.save(tmp_path, root), "-o", tmp_path / "graph.json", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads((tmp_path / "graph.json").read_text())["ops"]

    return convert


def granted(each):
    return each.get("overlap", []) + each.get("in_place", [])


def random_window(rng):
    """Returns an operator's code, options and three shapes, and the lead that trying all gives."""
    code, padding = rng.choice([CONV, DEPTHWISE, MAX_POOL]), rng.choice([SAME, VALID])
    batches, groups, reads, writes = (rng.randint(1, 3) for _ in range(4))
    reads, writes = reads if code == CONV else 1, 1 if code == MAX_POOL else writes
    axes, taps = [], []
    for _ in range(2):
        window, stride = rng.randint(1, 4), rng.randint(1, 3)
        dilation = 1 if code == MAX_POOL else rng.choice([1, 1, 2, 3])
        reach = (window - 1) * dilation + 1
        length = rng.randint(1, 6) + (reach - 1 if padding == VALID else 0)
        out = math.ceil((length if padding == SAME else length - reach + 1) / stride)
        before = max((out - 1) * stride + reach - length, 0) // 2
        spans = [range(i * stride - before, length, dilation)[:window] for i in range(out)]
        taps.append([min((at for at in span if at >= 0), default=math.inf) for span in spans])
        axes.append((length, out, window, stride, dilation))
    (height, rows, tall, down, dy), (width, columns, wide, across, dx) = axes
    depth, channels = groups * reads, groups * writes
    lowest = (
        ((batch * height + y) * width + x) * depth + channel // writes * reads
        for batch, y, x, channel in itertools.product(range(batches), *taps, range(channels))
    )
    lead = max(0, *(written - read for written, read in enumerate(lowest)))
    kind, more, weights = {
        CONV: (1, {4: dx, 5: dy}, (channels, tall, wide, reads)),
        DEPTHWISE: (2, {3: writes, 5: dx, 6: dy}, (1, tall, wide, channels)),
        MAX_POOL: (5, {3: wide, 4: tall}, (1,)),
    }[code]
    options = {3: Byte(kind), 4: {0: Byte(padding), 1: across, 2: down} | more}
    shapes = (batches, height, width, depth), weights, (batches, rows, columns, channels)
    return code, options, shapes, lead, dx == dy == 1


def test_a_window_s_lead_is_enough_and_without_dilation_the_least(ops_of):
    rng = random.Random(1)
    tensors, ops, wanted = [], [], []
    for i in range(300):
        code, options, (x, w, y), lead, is_exact = random_window(rng)
        kind, size = rng.choice([(tf.INT8, 1), (INT16, 2), (tf.FLOAT32, 4)])
        tensors += [tensor("", *x, type=kind), tensor("", *w, buffer=1), tensor("", *y, type=kind)]
        ops.append(op([3 * i] + [3 * i + 1] * (code != MAX_POOL), [3 * i + 2], code) | options)
        wanted.append((lead * size, is_exact))
    root = model(subgraph(tensors, range(0, len(tensors), 3), [], ops), buffers=[b"w"])
    for each, (least, is_exact) in zip(ops_of(root, *OVERLAP), wanted, strict=True):
        ((_, _, lead),) = each["overlap"]
        assert lead == least if is_exact else lead >= least, each


def pad(*amounts, out):
    inputs = [tensor("x", 2, 3, type=INT16), tensor("p", 2, 2, type=tf.INT32, buffer=1)]
    return single(PAD, inputs, tensor("y", *out, type=INT16), buffers=[words(*amounts)])


X, Y = tensor("x", 4, 8), tensor("y", 4, 8)
FLOATS = tensor("f", 4, 8, type=tf.FLOAT32)
SQUARE = [tensor("x", 2, 2, 2, 2)], tensor("y", 2, 2, 2, 2), {3: Byte(1), 4: {1: 1, 2: 1}}
CASES = {
    "convolution": (conv(), [["y", "x", 39]], []),
    "pad": (pad(1, 5, 2, 1, out=(8, 6)), [["y", "x", 22]], []),
    "relu": (single(RELU, [X], Y), [["y", "x", 0]], [["y", "x"]]),
    "reshape": (single(tf.RESHAPE, [X], tensor("y", 32)), [["y", "x"]], [["y", "x"]]),
    "broadcast": (single(tf.ADD, [tensor("b", 8), X], Y), [["y", "x", 0]], [["y", "x"]]),
    "one tensor twice": (single(tf.ADD, [X], Y, order=[0, 0]), [["y", "x", 0]], [["y", "x"]]),
    "widening": (single(DEQUANTIZE, [X], FLOATS), [["f", "x", 96]], []),
    "narrowing": (single(QUANTIZE, [FLOATS], Y), [["y", "f", 0]], [["y", "f"]]),
    "two wide types": (single(QUANTIZE, [FLOATS], tensor("y", 4, 8, type=INT16)), [], []),
    "both broadcast": (single(tf.ADD, [tensor("a", 4, 1), tensor("b", 8)], Y), [], []),
    "its own filter": (single(CONV, *SQUARE, order=[0, 0]), [], []),
    "a wrong output shape": (conv(out=(1, 7, 8, 4)), [], []),
    "another's options": (conv(kind=5), [], []),
    "no stride": (conv(stride=0), [], []),
    "a negative pad": (pad(-1, 3, 0, 0, out=(4, 3)), [], []),
    "a variable": (single(RELU, [tensor("x", 4, 8, variable=True)], Y), [], []),
    "softmax": (single(SOFTMAX, [X], Y), [], []),
    "squeeze": (single(SQUEEZE, [X], Y), [], []),
    "custom": (single(tf.CUSTOM, [X], Y) | {1: [{1: "RELU", 3: tf.CUSTOM}]}, [], []),
}


@pytest.mark.parametrize(("root", "overlaps", "in_place"), CASES.values(), ids=CASES)
def test_permissions(ops_of, root, overlaps, in_place):
    assert granted(ops_of(root, *OVERLAP)[0]) == overlaps
    assert granted(ops_of(root, "--in-place")[0]) == in_place


def test_there_are_none_by_default(ops_of):
    assert granted(ops_of(single(RELU, [X], Y))[0]) == []


@pytest.mark.parametrize("code", [tf.GATHER, BATCH_MATMUL])
def test_a_shape_that_its_kernel_may_change_gets_none(ops_of, code):
    tensors = [X, tensor("i", 2, type=tf.INT32), tensor("h", 4, 8), Y]
    root = model(subgraph(tensors, [0, 1], [3], [op([0, 1], [2], code), op([2], [3], RELU)]))
    assert granted(ops_of(root, *OVERLAP)[1]) == []


def test_a_called_subgraph_gets_none(ops_of):
    main = subgraph([X, Y], [0], [1], [op([0], [1], tf.CALL_ONCE, calls=[1])])
    called = subgraph([X, Y], [0], [0, 1], [op([0], [1], RELU)])
    assert not any(map(granted, ops_of(model(main, called), *OVERLAP)))


@pytest.mark.parametrize(
    ("root", "offsets", "record", "status"),
    [
        (conv(), (48, -1, 0), b"overlap reference 90b983c", 0),
        (conv(), (32, -1, 0), b"overlap reference 90b983c", 3),
        (conv(), (0, -1, 48), b"overlap reference 90b983c", 3),
        (conv(), (48, -1, 0), b"in-place reference 90b983c", 3),
        (conv(), (48, -1, 0), None, 3),
        (conv(), (256, -1, 0), None, 0),
        (conv(), (256, -1, 0), b"overlap other 1234567", 1),
        (single(RELU, [X], Y), (0, 0), b"in-place reference 90b983c", 0),
        (single(RELU, [X], Y), (16, 0), b"in-place reference 90b983c", 3),
        (single(tf.RESHAPE, [X], Y), (16, 0), b"overlap reference 90b983c", 3),
        (
            model(subgraph([X, Y], [0], [0, 1], [op([0], [1], RELU)])),
            (0, 0),
            b"overlap reference 90b983c",
            3,
        ),
    ],
)
def test_verify_judges_by_the_recorded_rule(ctl, tmp_path, root, offsets, record, status):
    result = ctl("verify", tf.save(tmp_path, planned(root, offsets, record)))
    assert result.returncode == status, result.stderr
    assert (KERNELS in result.stderr) == (record is not None and status != 1)


@pytest.mark.parametrize("name", ["page.html", "picture.svg"])
@pytest.mark.parametrize(("offset", "collides"), [(48, False), (32, True)])
def test_report_judges_by_it_too(ctl, tmp_path, name, offset, collides):
    path = tf.save(tmp_path, planned(conv(), (offset, -1, 0), b"overlap reference 90b983c"))
    result = ctl("report", path, "-o", tmp_path / name)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count(KERNELS) == 1
    assert KERNELS in html.unescape((tmp_path / name).read_text())
    assert ("collide" in result.stderr) == collides


@pytest.mark.parametrize("flags", [OVERLAP, ["--in-place"]])
def test_the_record_comes_and_goes_with_the_flag(ctl, tmp_path, flags):
    path = tf.save(tmp_path, single(RELU, [X], Y))

    def plan(*given):
        result = ctl("plan", path, "-o", path, *given)
        assert result.returncode == 0, result.stderr
        verified = ctl("verify", path)
        assert verified.returncode == 0, verified.stderr
        for text in result.stdout, result.stderr, verified.stdout, verified.stderr:
            assert (KERNELS in text) == bool(given)
        return path.read_bytes()

    plan()
    first = plan(*flags)
    assert dict(tf.metadata_of(first))[RECORD] == f"{flags[0][2:]} reference 90b983c".encode()
    assert plan(*flags) == first
    last = plan()
    assert RECORD not in dict(tf.metadata_of(last))
    assert sorted(tf.offsets_of(last)) == [0, 32]


def test_the_peak_falls_to_the_input_and_the_lead(ctl, tmp_path):
    path = tf.save(tmp_path, conv())
    assert ctl("plan", path, *OVERLAP, "-o", path).returncode == 0
    assert tf.offsets_of(path.read_bytes()) == [48, -1, 0]
    verdict = json.loads(ctl("verify", path, "--json").stdout)
    assert (verdict["valid"], verdict["peak"], verdict["kernels"]) == (True, 48 + 256, KERNELS)


def test_a_plan_that_leaves_an_overlap_unused_is_not_called_optimal(ctl, tmp_path):
    path = tf.save(tmp_path, planned(conv(), (256, -1, 0), b"overlap reference 90b983c"))
    summary = ctl("verify", path).stdout
    assert "for this choice of overlaps" in summary and ", optimal" not in summary
    assert not json.loads(ctl("verify", path, "--json").stdout)["optimal"]


def test_json_and_the_header_name_the_kernels(ctl, tmp_path):
    path, saved, header = tf.save(tmp_path, conv()), tmp_path / "plan.json", tmp_path / "plan.h"
    for out in saved, header:
        assert ctl("plan", path, *OVERLAP, "-o", out).returncode == 0
    assert json.loads(saved.read_text())["kernels"] == KERNELS
    assert KERNELS in header.read_text()
    assert ctl("verify", path, saved, *OVERLAP).returncode == 0


def test_other_kernels_and_formats_are_refused(ctl, tmp_path):
    result = ctl("plan", tf.save(tmp_path, model(chain(8, 8))), "--overlap", "cmsis-nn")
    assert result.returncode == 2 and "CMSIS-NN, give wrong results" in result.stderr
    (tmp_path / "a.csv").write_text("id,lower,upper,size\na,0,1,8\n")
    result = ctl("plan", tmp_path / "a.csv", *OVERLAP)
    assert result.returncode == 2 and "only the kernels of TFLite models" in result.stderr


def test_a_model_for_the_ethos_u_is_refused(ctl, tmp_path):
    root = model(subgraph([X, Y], [0], [1], [op([0], [1], tf.CUSTOM)]), custom="ethos-u")
    result = ctl("plan", tf.save(tmp_path, root), *OVERLAP)
    assert result.returncode == 1 and "Vela" in result.stderr

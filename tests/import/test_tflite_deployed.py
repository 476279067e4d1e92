"""TFLite models as tools leave them: resized outputs, Vela's plans, composites and signatures."""

import json
from pathlib import Path

import pytest
import tflite_model as tf
from tflite_model import PLAN, Byte, chain, model, op, subgraph, tensor, words

pytestmark = tf.needs_importer
CONCATENATION, FULLY_CONNECTED = 2, 9
FAULTS = Path(__file__).parents[1] / "data" / "faults"


def planned(ctl, path, *flags):
    result = ctl("plan", path, "--json", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def column(plan, key):
    return {each["id"]: each[key] for each in plan["buffers"]}


def test_a_gather_of_dynamic_rows_has_room_for_them_all(ctl, tmp_path):
    path, out = FAULTS / "gather_dynamic_rows.tflite", tmp_path / "out.tflite"
    assert column(planned(ctl, path), "size")["y"] == 2560
    assert ctl("plan", path, "-o", out).returncode == 0
    _, _, y, z = tf.offsets_of(out.read_bytes())
    assert min(y, z) >= 0
    assert abs(y - z) >= 2560


@pytest.mark.parametrize(
    ("code", "options", "inputs", "stored", "size"),
    [
        (tf.GATHER, {}, [(5, 16), (3, 2)], (1, 1, 16), 96),
        (tf.GATHER, {0: -1}, [(16, 5), (7,)], (16, 1), 112),
        (tf.GATHER, {0: 1, 1: 1}, [(2, 9, 16), (2, 3)], (1, 1, 16), 96),
        (tf.GATHER, {}, [(5, 16), (3,)], (0, 16), 48),
        (tf.GATHER, {}, [(5, 16), (3,)], (8, 16), 128),
        (tf.GATHER_ND, {}, [(4, 5, 16), (3, 2)], (1, 16), 48),
        (tf.DEPTH_TO_SPACE, {0: 2}, [(3, 2, 2, 16)], (1, 4, 4, 4), 192),
        (tf.SPACE_TO_DEPTH, {0: 2}, [(3, 4, 4, 4)], (1, 2, 2, 16), 192),
        (tf.L2_POOL_2D, {0: Byte(0), 1: 2, 2: 1, 3: 3, 4: 2}, [(2, 5, 7, 16)], (1,) * 4, 640),
        (tf.L2_POOL_2D, {0: Byte(1), 1: 2, 2: 1, 3: 3, 4: 2}, [(2, 5, 7, 16)], (1,) * 4, 384),
        (tf.RESHAPE, {}, [(6, 16)], (-1, 2), 96),
    ],
)
def test_kernels_that_work_out_their_shape(ctl, tmp_path, code, options, inputs, stored, size):
    tensors = [tensor(f"x{i}", *shape) for i, shape in enumerate(inputs)] + [tensor("y", *stored)]
    last = len(inputs)
    graph = subgraph(tensors, range(last), [last], [op(range(last), [last], code) | {4: options}])
    assert column(planned(ctl, tf.save(tmp_path, model(graph))), "size")["y"] == size


def after_gather(tmp_path, code, width):
    rows = [tensor(name, 1, 16, signature=(-1, 16)) for name in "ab"]
    last = tensor("c", 1, width, signature=(-1, width))
    tensors = [tensor("table", 9, 16), tensor("ids", 5), *rows, last]
    ops = [op([0, 1], [2], tf.GATHER), op([2, 2], [3]), op([3, 3], [4], code)]
    return tf.save(tmp_path, model(subgraph(tensors, [0, 1], [4], ops)))


def test_growth_reaches_the_tensors_that_follow(ctl, tmp_path):
    sizes = column(planned(ctl, after_gather(tmp_path, FULLY_CONNECTED, 32)), "size")
    assert (sizes["b"], sizes["c"]) == (80, 160)


@pytest.mark.parametrize(("code", "width"), [(CONCATENATION, 16), (tf.CUSTOM, 32)])
def test_growth_that_cannot_be_followed_is_refused(ctl, tmp_path, code, width):
    result = ctl("plan", after_gather(tmp_path, code, width))
    assert result.returncode > 0
    assert '("c") has no known size' in result.stderr


def vela(*offsets):
    """The NPU makes `a` of `x`, the CPU `b` of that, and the NPU `y`."""
    sizes = {"scratch": 1024, "fast": 1024, "x": 512, "a": 256, "b": 256, "y": 16}
    tensors = [tensor("commands", 4, buffer=2), *(tensor(*each) for each in sizes.items())]
    npu = [0, 0, 1, 2]
    ops = [op([*npu, 3], [4], tf.CUSTOM), op([4], [5]), op([*npu, 5], [6], tf.CUSTOM)]
    buffers = [words(0, 1, 7, -1, 0, 0, *offsets), b"1234"]
    graph = subgraph(tensors, [3], [6], ops)
    return model(graph, buffers=buffers, metadata=[(PLAN, 1)], custom="ethos-u")


def test_a_model_from_vela_takes_what_vela_planned(ctl, tmp_path):
    path, header, page = FAULTS / "vela_like.tflite", tmp_path / "plan.h", tmp_path / "page.html"
    plan = planned(ctl, path, "--capacity", "4096")
    assert plan["peak"] == 4096
    assert (column(plan, "offset")["in"], column(plan, "offset")["out"]) == (1024, 0)
    assert ctl("plan", path, "--capacity", "4080").returncode > 0
    for command in ("verify", path), ("plan", path, "-o", header), ("report", path, "-o", page):
        result = ctl(*command)
        assert result.returncode == 0, result.stderr
    assert "4096" in header.read_text()


@pytest.mark.parametrize(
    ("offsets", "peak"),
    [
        pytest.param((0, 0, 256, 256), 1024, id="an output over its input"),
        pytest.param((0, 512, 896, 0), 1152, id="partly beyond the scratch"),
        pytest.param((0, 512, -1, 0), 1280, id="one left to the runtime"),
    ],
)
def test_velas_offsets_are_kept(ctl, tmp_path, offsets, peak):
    path = tf.save(tmp_path, vela(*offsets))
    plan = planned(ctl, path)
    assert plan["peak"] == peak
    placed = column(plan, "offset")
    for name, offset in zip("xaby", offsets, strict=True):
        assert offset in (-1, placed[name] - placed["scratch"])
    assert ctl("verify", path).returncode == 0


def test_a_collision_on_the_cpu_is_still_found(ctl, tmp_path):
    result = ctl("verify", tf.save(tmp_path, vela(0, 512, 640, 0)))
    assert result.returncode > 0
    assert '"a" and "b" collide' in result.stderr


def test_a_composite_runs_its_decomposition(ctl):
    plan = planned(ctl, FAULTS / "composite.tflite")
    assert len(set(column(plan, "offset").values())) == 4


@pytest.mark.parametrize(
    ("code", "kind", "options"),
    [(174, 6, {1: 1}), (190, 7, {6: 1}), (198, 13, {5: 1}), (199, 14, {2: 1})]
    + [(200, 15, {0: 1, 1: 1}), (209, 23, {0: (1, 1)})],
)
def test_other_stablehlo_operators_call_subgraphs(ctl, tmp_path, code, kind, options):
    main = chain(16, 16) | {3: [op([0], [1], code) | {11: Byte(kind), 12: options}]}
    assert planned(ctl, tf.save(tmp_path, model(main, chain(32, 32))))["peak"] == 96


def test_a_signature_is_planned_alone(ctl):
    path = FAULTS / "two_signatures.tflite"
    assert planned(ctl, path, "--signature", "encode")["peak"] == 128
    assert planned(ctl, path, "--signature", "decode")["peak"] == 256
    for flags in (), ("--signature", "other"):
        result = ctl("plan", path, *flags)
        assert result.returncode > 0
        assert '"encode", "decode"' in result.stderr


def test_a_signature_keeps_names_that_another_has_too(ctl, tmp_path):
    root = model(chain(1, 1), chain(32, 32)) | {7: [{2: "a"}, {2: "b", 4: 1}]}
    plan = planned(ctl, tf.save(tmp_path, root), "--signature", "b")
    assert column(plan, "size") == {"t0": 32, "t1": 32}


def test_only_the_first_subgraphs_signature_takes_an_offline_plan(ctl, tmp_path):
    path, out = FAULTS / "two_signatures.tflite", tmp_path / "out.tflite"
    assert "only the first" in ctl("plan", path, "--signature", "decode", "-o", out).stderr
    assert not out.exists()
    assert ctl("plan", path, "--signature", "encode", "-o", out).returncode == 0
    assert sorted(tf.offsets_of(out.read_bytes())) == [-1, -1, 0, 64]
    assert ctl("verify", out, "--signature", "encode").returncode == 0


def test_ops_keep_their_types(ctl, tmp_path):
    codes = [tf.ADD, tf.CUSTOM, 208, 999]
    graph = chain(*[1] * 5) | {3: [op([i], [i + 1], code) for i, code in enumerate(codes)]}
    out = tmp_path / "graph.json"
    assert ctl("convert", tf.save(tmp_path, model(graph)), "-o", out).returncode == 0
    types = [each["type"] for each in json.loads(out.read_text())["ops"]]
    assert types == ["ADD", "mine", "STABLEHLO_CBRT", "BUILTIN_999"]

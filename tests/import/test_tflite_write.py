"""Writing an offline plan into a TFLite model, and verifying one."""

import io
import json
import struct
import zipfile

import pytest
import tflite_model as tf
from tflite_model import PLAN, View, chain, model, op, subgraph, tensor, words

pytestmark = tf.needs_importer


@pytest.fixture
def embed(ctl, tmp_path):
    """Returns the written file, and checks that its plan is safe."""

    def write(content):
        out = tmp_path / "out.tflite"
        for command in ("plan", tf.save(tmp_path, content), "-o", out), ("verify", out):
            result = ctl(*command)
            assert result.returncode == 0, result.stderr
        return out.read_bytes()

    return write


def with_plan(graph, *offsets):
    return model(graph, buffers=[words(1, 1, len(offsets), *offsets)], metadata=[(PLAN, 1)])


def test_the_offsets_are_those_of_the_plan(ctl, tmp_path, embed):
    tensors = [tensor("w", 4, buffer=1), tensor("x", 99), tensor("v", 4, variable=True)]
    graph = subgraph([*tensors, tensor("y", 20)], [1], [3], [op([0, 1, 2], [3])])
    written = embed(model(graph, buffers=[b"1234"]))
    x, y = json.loads(ctl("plan", tmp_path / "model.tflite", "--json").stdout)["buffers"]
    assert tf.offsets_of(written) == [-1, x["offset"], -1, y["offset"]]


def test_everything_else_is_kept(embed):
    graph = chain(10, 20) | {20: "a field from the future"}
    root = model(graph, buffers=[b"weights", b"1.5.0"], metadata=[("min_runtime_version", 2)])
    original = tf.encode(root | {5: (2,), 7: [{2: "serve"}], 8: [{0: "weights.bin"}]})
    written = embed(original)
    assert written.endswith(original)
    view = View(written)
    assert (view.number(0), view.bytes(3)) == (3, b"a test")
    assert view.tables(2)[0].bytes(20) == b"a field from the future"
    assert struct.unpack_from("<i", written, view.start(5)) == (2,)
    assert view.tables(7)[0].bytes(2) == b"serve"
    assert view.tables(8)[0].bytes(0) == b"weights.bin"
    assert tf.metadata_of(written)[0] == ("min_runtime_version", b"1.5.0")
    assert [buffer.start(0) % 16 for buffer in view.tables(4)[1:]] == [0, 0, 0]


@pytest.mark.parametrize(
    ("stored", "metadata"),
    [
        pytest.param([], [], id="none"),
        pytest.param([words(0, 1, 3, 0, 0, 0)], [(PLAN, 1)], id="one"),
        pytest.param([words(0, 1, 1, 0)], [(PLAN, 1)], id="too short"),
        pytest.param([words(0, 1, 3, 0, 0, 0)], [(PLAN, 1), (PLAN, 1)], id="two"),
    ],
)
def test_an_earlier_plan_is_replaced_and_planning_again_changes_nothing(embed, stored, metadata):
    written = embed(model(chain(10, 20, 30), buffers=stored, metadata=metadata))
    assert len(tf.offsets_of(written)) == 3
    assert embed(written) == written


@pytest.mark.parametrize("sharer", ["tensor", "buffer", "metadata"])
def test_bytes_that_an_earlier_plan_shares_are_not_overwritten(embed, sharer):
    old = words(0, 1, 3, 0, 0, 0)
    graph = chain(10, 20)
    graph[0].append(tensor("w", 24, buffer=1 if sharer == "tensor" else 2))
    stored = [old, old if sharer == "buffer" else bytes(24)]
    metadata = [(PLAN, 1), ("other", 1 if sharer == "metadata" else 2)]
    written = embed(model(graph, buffers=stored, metadata=metadata))
    assert View(written).tables(4)[1].bytes(0) == old


def test_data_behind_the_flatbuffer_is_still_found(embed):
    graph = chain(10, 20)
    graph[3][0] |= {9: tf.Long(4096 + 7), 10: tf.Long(7)}
    outside = {1: tf.Long(4096), 2: tf.Long(7)}
    flatbuffer = tf.encode(model(graph, buffers=[outside, outside]))
    written = embed(flatbuffer.ljust(4096, b"\0") + b"weightsoptions")
    root = View(written)
    assert written[root.tables(4)[1].number(1, "<Q") :] == b"weightsoptions"
    assert written[root.tables(2)[0].tables(3)[0].number(9, "<Q") :] == b"options"


def zipped(start):
    stream = io.BytesIO(start)
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "cat\ndog\n")
        archive.writestr(zipfile.ZipInfo("words.txt"), "the")
        archive.comment = b"odd"
    return stream.getvalue()


def test_an_appended_archive_still_opens(embed):
    flatbuffer = tf.encode(model(chain(10, 20)))
    joined, appended = embed(flatbuffer + zipped(b"")), embed(zipped(flatbuffer))
    for written in joined, appended:
        with zipfile.ZipFile(io.BytesIO(written)) as archive:
            assert [archive.read(name) for name in archive.namelist()] == [b"cat\ndog\n", b"the"]
    # Python forgives offsets that are all out by the same amount. Other readers do not.
    assert appended == zipped(appended[: appended.index(b"PK\3\4")])


def test_offsets_run_on_through_the_subgraphs(embed):
    main = subgraph([tensor("x", 16), tensor("y", 16)], [0], [1], [op([0], [1], tf.IF, [1, 2])])
    offsets = tf.offsets_of(embed(model(main, chain(16, 16), chain(16, 16))))
    assert sorted(offsets[:4]) == sorted(offsets[:2] + offsets[4:]) == [0, 16, 32, 48]


def test_a_later_subgraphs_variable_finds_no_offset_at_its_own_index(embed):
    main = chain(16, 16)
    main[3].append(op([], [], tf.CALL_ONCE, [1]))
    callee = subgraph([tensor("t", 1), tensor("v", 1, variable=True)], [], [], [op([1], [0])])
    offsets = tf.offsets_of(embed(model(main, callee)))
    assert [offset == -1 for offset in offsets] == [False, True, False, True]


def test_a_tensor_that_its_kernel_may_resize_gets_no_offset(embed):
    tensors = [tensor("x", 1, 64), tensor("y", 1, 1, signature=(1, -1))]
    graph = subgraph(tensors, [0], [1], [op([0], [1], tf.GATHER)])
    assert [offset == -1 for offset in tf.offsets_of(embed(model(graph)))] == [False, True]


REFUSALS = {
    "field 12": model(chain(1, 1)) | {12: 5},
    "2^31 - 1": model(chain(2**30, 2**30)),
    "Ethos-U": model(
        subgraph([tensor("x", 1)], [], [0], [op([], [0], tf.CUSTOM)]), custom="ethos-u"
    ),
    "zip archive": zipped(tf.encode(model(chain(1, 1)))).replace(b"PK\1\2", b"PK??"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_cannot_be_written_safely_is_refused(ctl, tmp_path, cause):
    out = tmp_path / "out.tflite"
    out.write_text("precious")
    result = ctl("plan", tf.save(tmp_path, REFUSALS[cause]), "-o", out)
    assert result.returncode > 0
    assert cause in result.stderr
    assert out.read_text() == "precious"


@pytest.mark.parametrize(
    ("offsets", "complaint"),
    [
        ((0, 32, 0), None),
        ((0, -1, 0), None),
        ((-1, -1, -1), None),
        ((0, 32, 48), "t2"),
        ((0, 32), "one offset for each of its 3 tensors"),
        ((0, 32, -2), "at -2"),
    ],
)
def test_verify_checks_an_offline_plan(ctl, tmp_path, offsets, complaint):
    result = ctl("verify", tf.save(tmp_path, with_plan(chain(32, 32, 32), *offsets)))
    assert (result.returncode == 0) == (complaint is None), result.stderr
    assert complaint is None or complaint in result.stdout + result.stderr


def test_verify_keeps_a_placed_variable_throughout(ctl, tmp_path):
    graph = chain(16, 16, 16)
    graph[0].append(tensor("state", 16, variable=True))
    result = ctl("verify", tf.save(tmp_path, with_plan(graph, 0, 16, 32, 32)))
    assert result.returncode > 0
    assert "state" in result.stdout + result.stderr


@pytest.mark.parametrize("name", ["=sum", "'=sum", "'plain", "#a, b", " spaced "])
def test_verify_shows_a_name_as_it_is(ctl, tmp_path, name):
    graph = subgraph([tensor(name, 1), tensor('a"\nb', 1)], [0, 1], [], [])
    result = ctl("verify", tf.save(tmp_path, with_plan(graph, 0, 0)))
    assert f'"{name}"' in result.stdout + result.stderr

"""Plans of random TFLite models, judged by replaying the kernels over the written offsets."""

import pytest
import tflite_model as tf
from tflite_random import Axis, Net, generate
from tflite_replay import COPIES, KERNELS, Damaged, elementwise, replay

pytestmark = tf.needs_importer


@pytest.fixture
def plan(ctl, tmp_path):
    def offsets(net, *flags):
        out = tmp_path / "out.tflite"
        result = ctl("plan", tf.save(tmp_path, net.encode()), "-o", out, *flags)
        assert result.returncode == 0, result.stderr
        return tf.offsets_of(out.read_bytes())

    return offsets


def sharing(net, offsets):
    """The names of the operators whose output has bytes in common with an input."""
    return {
        op.name
        for op in net.ops
        for x in op.inputs
        if x.data is None and -op.output.size < offsets[op.output.index] - offsets[x.index] < x.size
    }


def replay_all(plan, seeds, *flags):
    shared = set()
    for seed in seeds:
        net = generate(seed)
        offsets = plan(net, *flags)
        try:
            replay(net, offsets)
        except Damaged as error:
            pytest.fail(f"seed {seed}: {error}")
        shared |= sharing(net, offsets)
    return shared


def test_overlaps_overwrite_nothing_that_is_still_to_be_read(plan):
    shared = replay_all(plan, range(100), "--overlap", "reference")
    assert shared >= {"CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D", "PAD"}
    assert shared >= {"ADD", "MUL", "QUANTIZE", "DEQUANTIZE", "RESHAPE"}


def test_in_place_is_for_elementwise_operators_and_reshapes(plan):
    shared = replay_all(plan, range(120, 140), "--in-place")
    assert {"ADD", "RESHAPE"} <= shared
    assert all(KERNELS.get(name) is elementwise for name in shared - COPIES)


def convolution():
    """3 by 3, padded, over rows of four pixels of 16 bytes."""
    net = Net()
    x = net.input((1, 4, 4, 16), tf.INT8)
    inputs = [x, net.weights((16, 3, 3, 16), tf.INT8)]
    options = {1: 1, 2: 1}
    return net, x, net.add("CONV_2D", inputs, x.shape, options=options, axes=(Axis(3), Axis(3)))


def test_the_replay_fails_on_a_lead_that_is_one_byte_short():
    net, x, y = convolution()
    # The window reaches a row and a pixel back, and is read again after 15 channels are written.
    lead = 64 + 16 + 15
    replay(net, {x.index: lead, y.index: 0})
    with pytest.raises(Damaged):
        replay(net, {x.index: lead - 1, y.index: 0})


def test_the_replay_fails_once_a_written_lead_is_shortened(plan):
    net, x, y = convolution()
    offsets = plan(net, "--overlap", "reference")
    assert 0 < offsets[x.index] - offsets[y.index] < y.size
    replay(net, offsets)
    offsets[y.index] += 16
    with pytest.raises(Damaged):
        replay(net, offsets)


def test_the_replay_fails_on_a_copy_between_bytes_that_partly_overlap():
    net = Net()
    x = net.input((1, 1, 1, 64), tf.INT8)
    y = net.add("RESHAPE", [x], (1, 1, 8, 8))
    replay(net, {x.index: 0, y.index: 0})
    with pytest.raises(Damaged):
        replay(net, {x.index: 48, y.index: 0})

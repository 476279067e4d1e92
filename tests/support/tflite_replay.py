"""Replays the reads and writes of TFLite Micro's reference kernels (commit 90b983c) over a plan.

It follows the kernels' loops and knows nothing of leads. A kernel here yields, for each element of
its output in order, the runs of elements that it reads first, as (tensor, first element, count).
"""

from itertools import product


class Damaged(Exception):
    pass


def position(shape, index):
    """An index with fewer or shorter dimensions in `shape` is broadcast."""
    flat = 0
    for length, i in zip(shape, index[-len(shape) :], strict=True):
        flat = flat * length + (i if length > 1 else 0)
    return flat


def indices(shape):
    return product(*map(range, shape))


def taps(op, dimension, out):
    """The rows or columns of the input that the window covers for the output's `out`."""
    axis, length = op.axes[dimension - 1], op.inputs[0].shape[dimension]
    padding = max(0, (op.output.shape[dimension] - 1) * axis.stride + axis.span - length) // 2
    places = (out * axis.stride - padding + tap * axis.dilation for tap in range(axis.taps))
    return [place for place in places if 0 <= place < length]


def sliding(op):
    """Each output channel reads one group of channels: all, in a plain convolution, or just one."""
    x, channels = op.inputs[0], op.output.shape[3]
    depth = op.inputs[1].shape[3] if op.name == "CONV_2D" else 1
    per_group = channels // (x.shape[3] // depth)
    for batch, row, column in indices(op.output.shape[:3]):
        covered = product(taps(op, 1, row), taps(op, 2, column))
        pixels = [position(x.shape, (batch, *place, 0)) for place in covered]
        for channel in range(channels):
            yield [(x, pixel + channel // per_group * depth, depth) for pixel in pixels]


def padding(op):
    x = op.inputs[0]
    for index in indices(op.output.shape):
        source = [i - before for i, before in zip(index, op.before, strict=True)]
        inside = all(0 <= i < length for i, length in zip(source, x.shape, strict=True))
        yield [(x, position(x.shape, source), 1)] if inside else []


def elementwise(op):
    for index in indices(op.output.shape):
        yield [(x, position(x.shape, index), 1) for x in op.inputs]


SLIDING = "CONV_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D"
ELEMENTWISE = """ADD MUL SUB DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE PRELU RELU RELU6 LEAKY_RELU
    LOGISTIC TANH HARD_SWISH ABS NEG ELU EXP SIN SQUARE FLOOR CAST QUANTIZE DEQUANTIZE"""
KERNELS = {
    **dict.fromkeys(SLIDING.split(), sliding),
    **dict.fromkeys(["PAD", "PADV2"], padding),
    **dict.fromkeys(ELEMENTWISE.split(), elementwise),
}
COPIES = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}


class Arena:
    """Each byte holds the number of the tensor that last wrote it."""

    def __init__(self, net, offsets):
        self.offsets = offsets
        planned = [each for each in net.tensors if each.data is None]
        assert all(offsets[each.index] >= 0 for each in planned)
        self.writers = bytearray(b"\xff") * max(offsets[t.index] + t.size for t in planned)
        self.marks = {each: each.index for each in planned}

    def span(self, tensor, first, count):
        start = self.offsets[tensor.index] + first * tensor.width
        return start, start + count * tensor.width

    def write(self, tensor, first, count):
        start, end = self.span(tensor, first, count)
        self.writers[start:end] = [self.marks[tensor]] * (end - start)

    def read(self, tensor, first, count):
        if tensor.data is None:
            start, end = self.span(tensor, first, count)
            if self.writers.count(self.marks[tensor], start, end) != end - start:
                raise Damaged(f"t{tensor.index} is overwritten at element {first} or after it")

    def run(self, op):
        x, y = op.inputs[0], op.output
        if op.name in KERNELS:
            for element, reads in enumerate(KERNELS[op.name](op)):
                for each in reads:
                    self.read(*each)
                self.write(y, element, 1)
        elif op.name in COPIES and self.offsets[x.index] == self.offsets[y.index]:
            self.read(x, 0, x.count)
            self.marks[y] = self.marks[x]
        else:  # in any order, as memcpy may, so the worst is taken
            self.write(y, 0, y.count)
            for each in op.inputs:
                self.read(each, 0, each.count)


def replay(net, offsets):
    """Raises Damaged if a kernel, or the caller at the end, would read overwritten bytes."""
    arena = Arena(net, offsets)
    for each in net.inputs:
        arena.write(each, 0, each.count)
    for op in net.ops:
        arena.run(op)
    for each in net.outputs:
        arena.read(each, 0, each.count)

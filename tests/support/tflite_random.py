"""Seeded random models that TFLite Micro runs. Values stay near [-1, 1] in every type, so that a
damaged tensor shows in the outputs."""

import math
import random
import struct
from array import array
from dataclasses import dataclass, field

import tflite_model as tf
from tflite_model import FLOAT32, INT8, INT32, Byte

INT64, INT16 = 4, 7
FORMATS = {FLOAT32: "f", INT8: "b", INT16: "h", INT32: "i", INT64: "q"}
SCALES = {INT8: 2**-7, INT16: 2**-15}
ANY, FLOAT, NARROW = (FLOAT32, INT8, INT16), (FLOAT32,), (FLOAT32, INT8)
MOST_ELEMENTS = 1500


@dataclass(eq=False)
class Tensor:
    index: int
    shape: tuple
    type: int
    scale: float | None
    data: bytes | None

    @property
    def count(self):
        return math.prod(self.shape)

    @property
    def width(self):
        return struct.calcsize(FORMATS[self.type])

    @property
    def size(self):
        return self.count * self.width


@dataclass
class Axis:
    """How a window slides along the height or the width."""

    taps: int
    stride: int = 1
    dilation: int = 1

    @property
    def span(self):
        return (self.taps - 1) * self.dilation + 1


@dataclass
class Op:
    name: str
    inputs: list
    output: Tensor
    options: dict = field(default_factory=dict)
    axes: tuple = ()
    before: tuple = ()  # a pad's elements in front of each dimension


class Net:
    def __init__(self, seed=0):
        self.random = random.Random(seed)
        self.tensors, self.inputs, self.ops, self.kept = [], [], [], []

    def tensor(self, shape, type, scale=None, data=None):
        made = Tensor(len(self.tensors), tuple(shape), type, scale or SCALES.get(type), data)
        self.tensors.append(made)
        return made

    def input(self, shape, type):
        self.inputs.append(self.tensor(shape, type))
        return self.inputs[-1]

    def constant(self, shape, type, values, scale=None):
        return self.tensor(shape, type, scale, array(FORMATS[type], values).tobytes())

    def weights(self, shape, type, gain=1.0):
        values = [self.random.uniform(-1, 1) for _ in range(math.prod(shape))]
        if type == FLOAT32:
            return self.constant(shape, type, [value * gain for value in values])
        unit = SCALES[type]
        return self.constant(shape, type, [int(value / unit) for value in values], gain * unit)

    def add(self, name, inputs, shape, type=None, **details):
        output = self.tensor(shape, inputs[0].type if type is None else type)
        self.ops.append(Op(name, inputs, output, **details))
        return output

    @property
    def activations(self):
        return [each for each in self.tensors if each.data is None and len(each.shape) == 4]

    @property
    def outputs(self):
        read = {each for op in self.ops for each in op.inputs}
        return [op.output for op in self.ops if op.output not in read or op.output in self.kept]

    def encode(self):
        constants = [each for each in self.tensors if each.data is not None]

        def tensor(each):
            buffer = constants.index(each) + 1 if each in constants else 0
            table = tf.tensor(f"t{each.index}", *each.shape, type=each.type, buffer=buffer)
            scaled = {4: {2: array("f", [each.scale]), 3: array("q", [0])}} if each.scale else {}
            return table | scaled

        def operator(op):
            kind = KINDS[op.name]
            table = tf.op([each.index for each in op.inputs], [op.output.index], kind.code)
            return table | ({3: Byte(kind.options), 4: op.options} if kind.options else {})

        ends = ([each.index for each in tensors] for tensors in (self.inputs, self.outputs))
        graph = tf.subgraph([*map(tensor, self.tensors)], *ends, [*map(operator, self.ops)])
        return tf.encode(tf.model(graph, buffers=[each.data for each in constants]))


def window(net, x, dilations):
    """Returns two axes, the output's first three dimensions, and the options that all share."""
    pick = net.random.choice
    axes = [Axis(pick((1, 1, 2, 3, 3, 4, 5)), pick((1, 1, 1, 2, 3)), pick(dilations)) for _ in "yx"]
    pairs = list(zip(axes, x.shape[1:3], strict=True))
    valid = all(axis.span <= length for axis, length in pairs) and pick((True, False))
    lengths = [(n - (axis.span if valid else 1)) // axis.stride + 1 for axis, n in pairs]
    return axes, (x.shape[0], *lengths), {0: Byte(valid), 1: axes[1].stride, 2: axes[0].stride}


def filter_and_bias(net, x, shape, channels):
    gain = math.sqrt(3 * channels / math.prod(shape))
    if x.type == FLOAT32:
        return [net.weights(shape, FLOAT32, gain), net.weights([channels], FLOAT32, 0.1)]
    weights = net.weights(shape, INT8, gain)
    type = INT32 if x.type == INT8 else INT64
    return [weights, net.constant([channels], type, range(channels), x.scale * weights.scale)]


def convolution(net, name, x):
    (down, across), shape, options = window(net, x, (1, 1, 2, 3))
    depth = x.shape[3]
    if name == "CONV_2D":
        groups = net.random.choice([1, 1, 1, *(n for n in (2, 3) if depth % n == 0)])
        channels = groups * net.random.choice((1, 2, 3, 4, 8, 17))
        filter = (channels, down.taps, across.taps, depth // groups)
        options |= {4: across.dilation, 5: down.dilation}
    else:
        multiplier = net.random.choice((1, 1, 2, 3))
        channels = depth * multiplier
        filter = (1, down.taps, across.taps, channels)
        options |= {3: multiplier, 5: across.dilation, 6: down.dilation}
    inputs = [x, *filter_and_bias(net, x, filter, channels)]
    net.add(name, inputs, (*shape, channels), options=options, axes=(down, across))


def pool(net, name, x):
    (down, across), shape, options = window(net, x, (1,))
    options |= {3: across.taps, 4: down.taps}
    net.add(name, [x], (*shape, x.shape[3]), options=options, axes=(down, across))


def pad(net, name, x):
    amounts = [net.random.choice((0, 0, 0, 1, 2)) for _ in range(8)]
    inputs = [x, net.constant((4, 2), INT32, amounts)]
    if name == "PADV2":
        inputs.append(net.weights([1], x.type))
    shape = [n + sum(amounts[2 * i : 2 * i + 2]) for i, n in enumerate(x.shape)]
    net.add(name, inputs, shape, before=tuple(amounts[::2]))


def mirror_pad(net, name, x):
    amounts = [net.random.randint(0, min(n - 1, 2)) for n in x.shape for _ in range(2)]
    shape = [n + sum(amounts[2 * i : 2 * i + 2]) for i, n in enumerate(x.shape)]
    net.add(name, [x, net.constant((4, 2), INT32, amounts)], shape)


def unary(net, name, x):
    net.add(name, [x], x.shape)


def binary(net, name, x):
    """The other operand is an earlier tensor, even `x`, or a new one. Either may be broadcast."""
    pick = net.random.choice
    if pick((True, False)):
        fits = [
            each
            for each in net.activations
            if each.type == x.type
            and all(a == b or 1 in (a, b) for a, b in zip(each.shape, x.shape, strict=True))
        ]
        other = pick(fits)
    else:
        shape = [pick((n, n, 1)) if n > 1 else pick((1, 1, 2)) for n in x.shape]
        other = pick((net.input, net.weights))(shape[pick((0, 0, 1, 3)) :], x.type)
    lengths = (1,) * (4 - len(other.shape)) + other.shape
    net.add(name, pick(([x, other], [other, x])), [*map(max, x.shape, lengths)])


def prelu(net, name, x):
    net.add(name, [x, net.weights((1, 1, x.shape[3]), x.type)], x.shape)


def convert(net, name, x):
    type = FLOAT32 if name == "DEQUANTIZE" else net.random.choice((INT8, INT16))
    net.add(name, [x], x.shape, type)


def reshape(net, name, x):
    shape = net.random.sample(x.shape, 4)
    net.add(name, [x, net.constant([4], INT32, shape)], shape)


def expand_and_squeeze(net, _, x):
    wide = net.add("EXPAND_DIMS", [x, net.constant([1], INT32, [0])], (1, *x.shape))
    net.add("SQUEEZE", [wide], x.shape, options={0: (0,)})


def transpose(net, name, x):
    order = net.random.sample(range(4), 4)
    net.add(name, [x, net.constant([4], INT32, order)], [x.shape[i] for i in order])


def concatenation(net, name, x):
    fits = [t for t in net.activations if (t.type, t.shape[:3]) == (x.type, x.shape[:3])]
    other = net.random.choice(fits)
    net.add(name, [x, other], (*x.shape[:3], x.shape[3] + other.shape[3]), options={0: 3})


def fully_connected(net, name, x):
    units = net.random.randint(1, 9)
    inputs = [x, *filter_and_bias(net, x, (units, x.shape[3]), units)]
    net.add(name, inputs, (*x.shape[:3], units), options={2: Byte(True)})


@dataclass
class Kind:
    code: int
    options: int  # the number of its table of options in the schema, or 0
    build: object
    types: tuple = ANY
    weight: int = 1


KINDS = {
    "CONV_2D": Kind(3, 1, convolution, weight=10),
    "DEPTHWISE_CONV_2D": Kind(4, 2, convolution, weight=8),
    "AVERAGE_POOL_2D": Kind(1, 5, pool, weight=3),
    "MAX_POOL_2D": Kind(17, 5, pool, weight=3),
    "L2_POOL_2D": Kind(12, 5, pool, FLOAT),
    "PAD": Kind(34, 0, pad, weight=3),
    "PADV2": Kind(60, 0, pad),
    "ADD": Kind(0, 11, binary, weight=4),
    "MUL": Kind(18, 21, binary, weight=2),
    "SUB": Kind(41, 28, binary, weight=2),
    "DIV": Kind(42, 29, binary, FLOAT),
    "MAXIMUM": Kind(55, 0, binary),
    "MINIMUM": Kind(57, 0, binary),
    "SQUARED_DIFFERENCE": Kind(99, 0, binary),
    "PRELU": Kind(54, 0, prelu, NARROW),
    "RELU": Kind(19, 0, unary),
    "RELU6": Kind(21, 0, unary, NARROW),
    "LEAKY_RELU": Kind(98, 75, unary),
    "LOGISTIC": Kind(14, 0, unary, (FLOAT32, INT16)),
    "TANH": Kind(28, 0, unary),
    "HARD_SWISH": Kind(117, 0, unary, NARROW),
    "ABS": Kind(101, 0, unary),
    "NEG": Kind(59, 0, unary, FLOAT),
    "ELU": Kind(111, 0, unary, NARROW),
    "EXP": Kind(47, 0, unary, FLOAT),
    "SIN": Kind(66, 0, unary, FLOAT),
    "SQUARE": Kind(92, 0, unary, FLOAT),
    "FLOOR": Kind(8, 0, unary, FLOAT),
    "CAST": Kind(53, 0, convert, (INT8, INT16)),
    "QUANTIZE": Kind(114, 0, convert, weight=4),
    "DEQUANTIZE": Kind(6, 0, convert, (INT8, INT16), weight=3),
    "RESHAPE": Kind(22, 0, reshape, weight=3),
    "EXPAND_DIMS": Kind(70, 0, expand_and_squeeze),
    "SQUEEZE": Kind(43, 30, expand_and_squeeze),
    "MIRROR_PAD": Kind(100, 77, mirror_pad, NARROW),
    "TRANSPOSE": Kind(39, 0, transpose, NARROW),
    "CONCATENATION": Kind(2, 10, concatenation, weight=2),
    "FULLY_CONNECTED": Kind(9, 8, fully_connected),
}


def grow(net):
    """Adds an operator, mostly after the last. An earlier tensor starts a branch."""
    small = [each for each in net.activations if each.count <= MOST_ELEMENTS]
    x = small[-1] if net.random.random() < 0.75 else net.random.choice(small)
    names = [name for name, kind in KINDS.items() if x.type in kind.types]
    (name,) = net.random.choices(names, [KINDS[each].weight for each in names])
    KINDS[name].build(net, name, x)
    if net.random.random() < 0.1:
        net.kept.append(net.ops[-1].output)


def generate(seed):
    """Many models are short, since only the operators at the peak are packed tightly."""
    net = Net(seed)
    pick, between = net.random.choice, net.random.randint
    batches, depth = pick((1, 1, 2, 3)), pick((1, 2, 3, 4, 6, 16))
    height = between(1, 9)
    width = between(1, min(9, MOST_ELEMENTS // (batches * height * depth)))
    net.input((batches, height, width, depth), pick(ANY))
    for _ in range(pick((1, 1, 2, 3, 5, 9))):
        grow(net)
    return net

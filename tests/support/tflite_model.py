"""Builds small TFLite models and looks into them. A table is a dict from field number to value."""

import struct
from array import array

import pytest
from programs import BUILD_DIR

flatbuffers = pytest.importorskip("flatbuffers", reason="python3-flatbuffers is not installed")
needs_importer = pytest.mark.skipif(
    not (BUILD_DIR / "memplan-import-tflite").exists(), reason="the TFLite importer was not built"
)

FLOAT32, INT32, STRING, BOOL, INT8, RESOURCE = 0, 2, 5, 6, 9, 13
ADD, CUSTOM, GATHER, LESS, IF, WHILE, CALL_ONCE, VAR_HANDLE = 0, 32, 36, 58, 118, 119, 129, 142
DEPTH_TO_SPACE, L2_POOL_2D, RESHAPE, SPACE_TO_DEPTH, GATHER_ND = 5, 12, 22, 26, 107
OPTIONS_TYPES = {IF: 92, WHILE: 93, CALL_ONCE: 103}
PLAN = "OfflineMemoryAllocation"


class Byte(int):
    pass


class Long(int):
    pass


def tensor(name, *shape, type=INT8, buffer=0, variable=False, signature=None):
    return {0: shape, 1: Byte(type), 2: buffer, 3: name, 5: Byte(variable), 7: signature}


def op(inputs, outputs, code=ADD, calls=()):
    table = {0: code, 1: tuple(inputs), 2: tuple(outputs)}
    if calls:
        table |= {3: Byte(OPTIONS_TYPES[code]), 4: dict(enumerate(calls))}
    return table


def subgraph(tensors, inputs, outputs, ops):
    return {0: tensors, 1: tuple(inputs), 2: tuple(outputs), 3: ops}


def model(*subgraphs, buffers=(), metadata=(), custom="mine"):
    """`buffers` are numbered from 1. `metadata` has (name, buffer) pairs."""
    codes = sorted({each[0] for graph in subgraphs for each in graph[3]})
    return {
        0: 3,
        1: [{0: Byte(min(c, 127)), 1: custom if c == CUSTOM else None, 3: c} for c in codes],
        2: [graph | {3: [o | {0: codes.index(o[0])} for o in graph[3]]} for graph in subgraphs],
        3: "a test",
        4: [{}, *({0: each} if isinstance(each, bytes) else each for each in buffers)],
        6: [{0: name, 1: buffer} for name, buffer in metadata],
    }


def chain(*sizes):
    """A subgraph in which each tensor is made from the one before."""
    tensors = [tensor(f"t{i}", size) for i, size in enumerate(sizes)]
    last = len(sizes) - 1
    return subgraph(tensors, [0], [last], [op([i], [i + 1]) for i in range(last)])


def words(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def encode(root):
    """A tuple is a vector of integers and a list one of tables. One object is written once."""
    builder = flatbuffers.Builder()
    written = {}

    def vector(items, prepend):
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            prepend(item)
        return builder.EndVector()

    def table(fields):
        children = {n: put(v) for n, v in fields.items() if not isinstance(v, int | None)}
        builder.StartObject(max(fields, default=-1) + 1)
        slots = {Byte: builder.PrependUint8Slot, Long: builder.PrependUint64Slot}
        for number, value in fields.items():
            if number in children:
                builder.PrependUOffsetTRelativeSlot(number, children[number], 0)
            elif value is not None:
                slots.get(type(value), builder.PrependInt32Slot)(number, value, 0)
        return builder.EndObject()

    def write(value):
        if isinstance(value, str):
            return builder.CreateString(value.encode(errors="surrogateescape"))
        if isinstance(value, bytes):
            builder.Prep(16, len(value))
            return builder.CreateByteVector(value)
        if isinstance(value, array):
            builder.StartVector(value.itemsize, len(value), value.itemsize)
            prepend = {"f": builder.PrependFloat32, "q": builder.PrependInt64}[value.typecode]
            for item in reversed(value):
                prepend(item)
            return builder.EndVector()
        if isinstance(value, tuple):
            return vector(value, builder.PrependInt32)
        if isinstance(value, list):
            return vector([put(item) for item in value], builder.PrependUOffsetTRelative)
        return table(value)

    def put(value):
        if id(value) not in written:
            written[id(value)] = write(value)
        return written[id(value)]

    builder.Finish(put(root), b"TFL3")
    return bytes(builder.Output())


class View:
    """A table in an encoded model; by default, its root."""

    def __init__(self, file, position=None):
        self.file = file
        self.table = flatbuffers.Table(file, position or struct.unpack_from("<I", file)[0])

    def slot(self, field):
        return self.table.Offset(4 + 2 * field)

    def number(self, field, form="<I"):
        slot = self.slot(field)
        return struct.unpack_from(form, self.file, self.table.Pos + slot)[0] if slot else 0

    def start(self, field):
        return self.table.Vector(self.slot(field))

    def bytes(self, field):
        return self.table.String(self.table.Pos + self.slot(field))

    def tables(self, field):
        places = (self.start(field) + 4 * i for i in range(self.table.VectorLen(self.slot(field))))
        return [View(self.file, self.table.Indirect(place)) for place in places]


def metadata_of(file):
    root = View(file)
    buffers = root.tables(4)
    return [(each.bytes(0).decode(), buffers[each.number(1)].bytes(0)) for each in root.tables(6)]


def offsets_of(file):
    """The offsets in the one offline plan that the file must have."""
    (plan,) = (data for name, data in metadata_of(file) if name == PLAN)
    _, subgraphs, count, *offsets = struct.unpack(f"<{len(plan) // 4}i", plan)
    assert (subgraphs, count) == (len(View(file).tables(2)), len(offsets))
    return offsets


def save(folder, content):
    path = folder / "model.tflite"
    path.write_bytes(content if isinstance(content, bytes) else encode(content))
    return path

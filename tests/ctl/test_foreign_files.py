"""Damaged gzip files, and files of other tools that cannot be planned."""

import gzip
import io
import json
import pickle
import struct
import zipfile

import pytest
from programs import DATA_DIR

CSV = b"id,lower,upper,size\na,0,2,8\n"
GRAPH = {"tensors": [{"id": "x", "size": 8}], "ops": [{"id": "f", "outputs": ["x"]}]}
WHOLE = {
    "csv": CSV,
    "graph": json.dumps(GRAPH).encode(),
    "trace": (DATA_DIR / "faults" / "zero_ts.json").read_bytes(),
    "snapshot": (DATA_DIR / "faults" / "snapshot.pickle").read_bytes(),
}
MODELS = {"onnx": b"\x08\x08", "tflite": b"\x10\0\0\0TFL3"}
MEMBER = gzip.compress(b"\n" * 50)
TAILS = [b"\0" + MEMBER[1:], MEMBER[:1], MEMBER[:-1], MEMBER[:-8] + bytes(8), b"b,0,2,8"]


@pytest.mark.parametrize("kind", WHOLE)
def test_gzip_members_are_one_file(ctl, kind):
    data = WHOLE[kind]
    members = b"".join(map(gzip.compress, [data[:1], b"", data[1:], b""]))
    plain, packed = (ctl("plan", "-", "--json", input=x, text=False) for x in (data, members))
    assert (packed.returncode, packed.stdout) == (0, plain.stdout)


@pytest.mark.parametrize("count", [1, 200_000])
def test_zeros_after_the_last_member_are_padding_with_a_note(ctl, count):
    for data in WHOLE.values():
        padded = gzip.compress(data) + bytes(count)
        plain, packed = (ctl("plan", "-", "--json", input=x, text=False) for x in (data, padded))
        assert (packed.returncode, packed.stdout) == (0, plain.stdout)
        assert packed.stderr.count(b"taken as padding") == 1


@pytest.mark.parametrize("kind", [*WHOLE, *MODELS])
def test_damage_after_a_whole_member_is_refused(ctl, kind):
    first = gzip.compress((WHOLE | MODELS)[kind])
    for tail in TAILS:
        done = ctl("plan", "-", input=first + tail, text=False)
        assert (done.returncode, done.stdout) == (1, b"")
        assert b"gzip data" in done.stderr


def test_damage_far_into_a_file_is_refused(ctl):
    first = gzip.compress(CSV + (b"#" * 999 + b"\n") * 3000)
    done = ctl("plan", "-", input=first + TAILS[0], text=False)
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"gzip data" in done.stderr


def archive(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        for name in names:
            file.writestr(name, "0")
    return data.getvalue()


def safetensors(length):
    return struct.pack("<Q", length) + b'{"w":{"dtype":"F32"}}'.ljust(length)


FOREIGN = [
    ("m.pt2", archive("m/version"), ".pt2 archive"),
    ("a", archive("m/data/weights/weight_0", "m/archive_format"), "torch.onnx.export"),
    ("b", archive("serialized_exported_program.json"), ".pt2 archive"),
    ("pytorch_model.bin", archive("m/data.pkl"), "checkpoint"),
    ("old.pt", pickle.dumps(0x1950A86A20F9469CFC6C, 2), "checkpoint"),
    ("m.keras", archive("config.json"), "Keras"),
    ("w.npz", archive("w.npy"), "NumPy"),
    ("m.task", archive("m.tflite"), "unzip"),
    ("c", archive("notes.txt"), "zip archive"),
    ("m.gguf", b"GGUF\3\0\0\0", "GGUF"),
    ("like_onnx", safetensors(0x108), "safetensors"),
    ("like_pickle", safetensors(0x280), "safetensors"),
    ("t.raw.json.gz", gzip.compress(b"[[-1, 1, 512, 0], [17, 2, 64, 3]]"), "export_chrome_trace"),
    ("t.json", json.dumps([[1, 2], [[0, 8], [0, 9]]], indent=1).encode(), "memory timeline"),
    ("d", b"HloModule jit_f, is_scheduled=true\n", "XLA dump"),
    ("e", b"BufferAssignment:\nallocation 0: size 64, parameter 0\n", "XLA dump"),
    ("f.mlir", b"module @jit_f {\n %0 = stablehlo.add %a, %a\n}", "XLA dump"),
    ("saved_model.pb", b"\x08\x01\x12", "SavedModel"),
    ("t.csv.zst", b"\x28\xb5\x2f\xfd\0", "only gzip"),
    ("s.pickle", pickle.dumps({"segments": []}, 0), "protocol 0"),
]


@pytest.mark.parametrize(("name", "data", "words"), FOREIGN, ids=[row[0] for row in FOREIGN])
def test_foreign_file_is_told_what_it_is(ctl, tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    done = ctl("plan", tmp_path / name)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr and "save it as CSV" not in done.stderr

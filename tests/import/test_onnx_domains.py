"""ONNX Runtime's own operators and ai.onnx.ml. tests/runtime holds each rule against a run."""

import json

import pytest
from onnx_models import Importer, helper, info, model, node
from programs import DATA_DIR

FAULTS = DATA_DIR / "faults"
SMALL = [
    ("opset27", "", {"t": 32}),
    ("qlinear_add", "", {"b": 16}),
    ("matmul_nbits", "", {"h": 32}),
    ("ml_tree_classifier", "x:0=2", {"l": 16, "y": 24}),
    ("ml_zipmap", "x:0=2", {"p": 24}),
]
# Beside each are the sizes that a run at these lengths gave.
OPTIMISED = {
    "ort_bert": "batch=3 seq=7",
    "ort_llama_4bit": "batch=3 seq=7 total=18 past=11",
    "ort_mobilenet": "batch=3",
    "ort_mobilenet_int8": "batch=3",
}


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


def sizes_of(importer, name, lengths):
    flags = [f"--dim={length}" for length in lengths.split()]
    return importer.sizes((FAULTS / f"{name}.onnx").read_bytes(), *flags)


def in_domain(domain, version, op, shape, inputs="x", **attributes):
    source = model([node(op, inputs, "y", domain=domain, **attributes)], [info("x", shape)])
    source.opset_import.append(helper.make_opsetid(domain, version))
    return source


@pytest.mark.parametrize(("name", "lengths", "expected"), SMALL)
def test_small_models(importer, name, lengths, expected):
    assert expected.items() <= sizes_of(importer, name, lengths).items()


@pytest.mark.parametrize("name", OPTIMISED)
def test_optimised_models(importer, name):
    planned = sizes_of(importer, name, OPTIMISED[name])
    measured = json.loads((FAULTS / f"{name}.sizes.json").read_text())
    both = planned.keys() & measured.keys()
    assert len(both) > len(planned) * 0.9
    assert {key: planned[key] for key in both} == {key: measured[key] for key in both}


def test_a_map_is_left_out_with_a_note(importer):
    source = in_domain("ai.onnx.ml", 1, "ZipMap", [2, 2], classlabels_int64s=[0, 1])
    assert importer.sizes(source) == {"x": 16}
    assert '"y" of ai.onnx.ml.ZipMap holds maps' in importer.notes


def test_a_later_version_of_a_domain_has_no_rules(importer):
    importer.refuses(in_domain("com.microsoft", 2, "Gelu", [4]), ["no shape rule"])


@pytest.mark.parametrize(
    ("op", "shape", "attributes", "words"),
    [
        ("GroupQueryAttention", [1, 2, 8], {"num_heads": 0}, "must be positive"),
        ("MultiHeadAttention", [8], {"num_heads": 2}, "3 to 5 axes"),
        ("Attention", [2, 8], {"num_heads": 2}, "input 0 needs 3 axes"),
        ("MatMulNBits", [2, 8], {"K": 16, "N": 4}, "does not fit its weights"),
        ("NhwcMaxPool", [8], {"kernel_shape": [2]}, "at least 3 axes"),
        ("QLinearAdd", [8], {}, "input 3 is missing"),
    ],
)
def test_malformed_nodes(importer, op, shape, attributes, words):
    importer.refuses(in_domain("com.microsoft", 1, op, shape, "x x", **attributes), [op, words])

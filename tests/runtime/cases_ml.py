"""The operators of ai.onnx.ml."""

from functools import partial

import numpy as np
from onnx import helper, numpy_helper

from tests.runtime.cases import ML, Case, build, single

op = partial(single, domain=ML)
ROWS = "[s,4]"
ONE_LEAF = {
    f"nodes_{part}ids": [0] for part in ("tree", "node", "feature", "truenode", "falsenode")
}
ONE_LEAF |= {"nodes_modes": ["LEAF"], "nodes_values": [0.0]}


def leaf(kind):
    ids = {f"{kind}_{part}": [0] for part in ("treeids", "nodeids", "ids")}
    return {**ONE_LEAF, **ids, f"{kind}_weights": [1.0]}


def linear(rows):
    return {"coefficients": [1.0] * 4 * rows, "intercepts": [0.0] * rows}


def support_vectors(classes, probabilities):
    pairs = [1.0] * (classes * (classes - 1) // 2)
    return op(
        "SVMClassifier",
        ROWS,
        classlabels_ints=range(classes),
        vectors_per_class=[1] * classes,
        support_vectors=[1.0] * 4 * classes,
        coefficients=[1.0] * classes * (classes - 1),
        kernel_params=[1.0, 0.0, 1.0],
        rho=pairs,
        outputs="label scores",
        **({"prob_a": pairs, "prob_b": pairs} if probabilities else {}),
    )


def tensor(number, dtype="float64"):
    return numpy_helper.from_array(np.array([number], dtype))


NAMES = {"classlabels_strings": ["cat", "dog", "eel"]}
NAMED_CLASSES = build(
    [
        helper.make_node(
            "LinearClassifier", ["x"], ["label", "p"], domain=ML, **NAMES, **linear(3)
        ),
        helper.make_node("Identity", ["label"], ["name"]),
        helper.make_node("ZipMap", ["p"], ["maps"], domain=ML, **NAMES),
        helper.make_node(
            "CategoryMapper", ["name"], ["n"], domain=ML, cats_strings=["cat"], cats_int64s=[1]
        ),
    ],
    {"x": ROWS},
    ["name", "maps", "n"],
)
classifier = partial(op, outputs="label scores")

CASES = [
    Case("string labels and maps", NAMED_CLASSES),
    op("Binarizer", ROWS),
    op("Imputer", "int64[s,4]", imputed_value_int64s=[1]),
    op("Normalizer", "float64[s,4]", norm="L1"),
    op("Scaler", "int64[s,4]", offset=[0.0], scale=[1.0]),
    classifier("LinearClassifier", ROWS, classlabels_ints=[0, 1], **linear(1)),
    classifier("LinearClassifier", "[4]", classlabels_ints=[0, 1, 2], **linear(3)),
    *(support_vectors(classes, chances) for classes in (2, 5) for chances in (False, True)),
    *(
        classifier("TreeEnsembleClassifier", ROWS, classlabels_int64s=range(n), **leaf("class"))
        for n in (2, 5)
    ),
    op("LinearRegressor", ROWS, targets=3, **linear(3)),
    op("SVMRegressor", ROWS, coefficients=[1.0] * 4, rho=[0.0], kernel_params=[1.0, 0.0, 1.0]),
    op("TreeEnsembleRegressor", "float64[s,4]", n_targets=3, **leaf("target")),
    op(
        "TreeEnsemble",
        "float64[s,4]",
        **{f"nodes_{part}ids": [0] for part in ("feature", "truenode", "falsenode")},
        nodes_trueleafs=[1],
        nodes_falseleafs=[1],
        nodes_modes=tensor(0, "uint8"),
        nodes_splits=tensor(0),
        leaf_targetids=[0],
        leaf_weights=tensor(1),
        tree_roots=[0],
        n_targets=3,
        ml_opset=5,
    ),
    op("ArrayFeatureExtractor", ROWS, [0, 2, 3]),
    op("ArrayFeatureExtractor", np.arange(4), "int64[b,s]"),
    op("FeatureVectorizer", "int64[s,4]", "int64[s,2]", inputdimensions=[4, 2]),
    op("OneHotEncoder", "int64[b,s]", cats_int64s=[0, 1, 2]),
    op("LabelEncoder", "int64[b,s]", keys_int64s=[1], values_floats=[1.0]),
    op("LabelEncoder", ROWS, keys_floats=[1.0], values_int64s=[1], ml_opset=4),
]

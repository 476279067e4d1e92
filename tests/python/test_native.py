"""What the Python package repeats of memplan.h, which ctypes cannot check for itself."""

import ctypes
import re

import pytest
from header import HEADER, enumerators, prototypes
from package import PACKAGE_DIR, memplan

native = memplan._native
VALUES = {
    "void": None,
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "uint64_t": ctypes.c_uint64,
    "memplan_code": ctypes.c_int,
    "memplan_kind": ctypes.c_int,
    "memplan_order": ctypes.c_int,
    "memplan_indexes": native.Indexes,
    "const char *": ctypes.c_char_p,
    "const char *const *": ctypes.POINTER(ctypes.c_char_p),
}


def ctype_of(text):
    return VALUES.get(text, ctypes.c_void_p) if text.endswith("*") else VALUES[text]


def result_of(text):
    """A handle that is not const is the caller's, so a class must own it."""
    owned = re.fullmatch(r"memplan_(\w+) \*", text)
    return getattr(native, f"{owned[1].title()}Handle") if owned else ctype_of(text)


def test_signatures_are_the_headers():
    declared = prototypes(HEADER)
    for name, signature in native._SIGNATURES.items():
        result, *parameters = declared[f"memplan_{name}"]
        types = [ctype_of(re.sub(r" ?\w+$", "", parameter)) for parameter in parameters]
        assert signature == (result_of(result), *types), name


def test_every_function_that_is_called_has_a_signature():
    code = "".join(path.read_text() for path in PACKAGE_DIR.glob("memplan/*.py"))
    assert set(re.findall(r"lib\.memplan_(\w+)", code)) == native._SIGNATURES.keys()


@pytest.mark.parametrize(
    ("prefix", "names"),
    [("MEMPLAN_KIND_", memplan._problem.KINDS), ("MEMPLAN_ORDER_", memplan._problem.ORDERS)],
)
def test_enumerators_are_the_headers(prefix, names):
    assert {name: value for value, name in enumerate(names)} == enumerators(prefix)

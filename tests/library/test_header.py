"""The headers compile everywhere, and agree with the libraries and with the release's record."""

import re

import pytest
from header import (
    CORE,
    HEADER,
    breaks,
    complaints,
    dynamic_entries,
    each_library,
    exports,
    output_of,
    prototypes,
)
from programs import SOURCE_DIR


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("MEMPLAN_BUSY = 14", "MEMPLAN_BUSY = 15"),
        ("MEMPLAN_KIND_INPUT", "MEMPLAN_KIND_ARGUMENT"),
        ("MEMPLAN_MAX_REQUESTS 128", "MEMPLAN_MAX_REQUESTS 64"),
        ("unsigned threads", "size_t threads"),
        ("memplan_kind kind", "unsigned kind"),
        ("uint64_t elapsed_ms", "uint64_t elapsed_ms, int more"),
        ("const uint32_t *items", "const uint64_t *items"),
        ("    size_t count;", "    size_t count, more;"),
        ("MEMPLAN_SCOPED_LOCK", "MEMPLAN_LOCK"),
    ],
)
def test_the_record_notices_a_break(tmp_path, old, new):
    (tmp_path / "memplan.h").write_text(HEADER.read_text().replace(old, new))
    assert breaks(CORE, tmp_path)


def test_the_record_allows_additions(tmp_path):
    last = "} memplan_code;"
    more = f"MEMPLAN_LATER = 1000,\n{last}\nvoid memplan_later(void);"
    (tmp_path / "memplan.h").write_text(HEADER.read_text().replace(last, more))
    assert breaks(CORE, tmp_path) == ""


@each_library
def test_header_version_script_and_library_agree(library):
    script = (library.folder / f"{library.name}.sym").read_text()
    declared = prototypes(library.header).keys()
    assert set(re.findall(r"(memplan_\w+);", script)) == declared
    assert {name for name, _ in exports(library)} == declared


def test_the_library_needs_only_libc_and_msgpack():
    allowed = r"lib(c|pthread|msgpack-?c|[a-z]+san)\.so|libclang_rt|ld-linux"
    needed = dynamic_entries(CORE, "NEEDED")
    assert needed
    assert [name for name in needed if not re.match(allowed, name)] == []


def test_dlclose_leaves_the_code_of_the_librarys_thread():
    assert re.search(r"\(FLAGS_1\).*NODELETE", output_of("readelf", "--dynamic", CORE.built()))


@pytest.mark.parametrize("standard", ["c99", "c11", "c++11", "c++20"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_headers_compile_cleanly(compiler, standard):
    code = """
        #include <memplan-ggml.h>
        bool use(memplan_buffer *buffer) { MEMPLAN_SCOPED_LOCK(data, buffer, NULL); return data; }
    """
    assert complaints(compiler, standard, code + "\n") == ""


def test_the_version_macros_are_the_librarys_version(ctl):
    numbers = re.findall(r"#define MEMPLAN_VERSION_[A-Z]+ (\d+)", HEADER.read_text())
    assert ctl("--version").stdout == f"memplanctl {'.'.join(numbers)}\n"


def test_the_header_says_which_release_added_a_call():
    said, section = {}, "0.1"
    for comment, *code in (part.split("*/") for part in HEADER.read_text().split("\n/*")[1:]):
        since = re.search(r"Since (\d+\.\d+)\.", comment)
        if comment.startswith(" ----"):
            section = since[1] if since else "0.1"
        names = re.findall(r"^\w[\w ]*[ *](memplan_\w+)\(", "".join(code), re.MULTILINE)
        # A comment is for the call right below it.
        said |= dict.fromkeys(names, section) | dict.fromkeys(
            names[:1], since[1] if since else section
        )
    assert {(name, f"MEMPLAN_{said[name]}") for name in prototypes(HEADER)} == exports(CORE)


def test_every_call_with_a_handle_is_tried_with_null():
    code = (SOURCE_DIR / "tests/library/test_null.c").read_text()
    with_handle = {
        name
        for name, (_, *parameters) in prototypes(HEADER).items()
        if parameters and re.search(r"memplan_\w+ \*", parameters[0])
    }
    assert with_handle - set(re.findall(r"(memplan_\w+)\(NULL", code)) == set()

"""plan -o NAME.h: the macros, their names, and what compilers say of them."""

import json
import random
import re
import zlib

import pytest
from c_header import Header
from programs import SOURCE_DIR

DATA = SOURCE_DIR / "tests" / "data"
GRAPHS = DATA / "cases" / "graph"
SAME_CHECKSUM = [";-/++</./.>:/>", "-/:</<>>+-:;<>"]
ODD_IDS = [
    *["input", "Input", "INPUT", "a_b", "a.b", "a-b", "a__b", "_a", "a_", "0", "", " ", "peak"],
    *["*/ int x; /*", "/", "*", "??/", "???=", "end\\", "a\\\nb", "a\n#error", "\r", '"', "\\x41"],
    *["\x1b[2J", "\u202eabc", "\u2028", "größe", "输入", "输出", "w" * 4000, "w" * 4001, "op"],
    *SAME_CHECKSUM,
]


def graph_of(folder, ids, **keys):
    """A chain of ops that are named like the tensors they make."""
    tensors = [{"id": each, "size": 1 + len(each)} for each in ids]
    ops = [{"id": each, "inputs": ids[i - 1 : i], "outputs": [each]} for i, each in enumerate(ids)]
    return saved(folder / "net.json", json.dumps({"tensors": tensors, "ops": ops, **keys}))


def saved(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "source",
    [
        DATA / "traces" / "mlp_second_profile.json.gz",
        *(GRAPHS / f"{name}.json" for name in ("chain_external", "concat_views", "workspaces")),
        GRAPHS / "streams.json",
    ],
    ids=lambda path: path.name,
)
def test_it_says_what_the_json_says(tmp_path, source):
    header = Header(source, tmp_path, "--json", "--align", 8)
    plan = json.loads(header.printed)
    expected = {"PEAK": plan["peak"], "ALIGNMENT": 8}
    for buffer in plan["buffers"]:
        name = header.names[buffer["id"]]
        expected[f"{name}_SIZE"] = buffer["size"]
        if buffer["offset"] is not None:
            expected[f"{name}_OFFSET"] = buffer["offset"]
    assert header.macros == expected


def test_any_id_gets_a_name_of_its_own_and_stays_text(tmp_path):
    assert len({zlib.crc32(each.encode()) for each in SAME_CHECKSUM}) == 1
    header = Header(graph_of(tmp_path, ODD_IDS, order="best"), tmp_path)
    assert list(header.names) == ODD_IDS
    for each, name in header.names.items():
        assert header.macros[f"{name}_SIZE"] == 1 + len(each)
    assert re.fullmatch(r"[ -~\n]*", header.text)
    assert (header.names["input"], header.names["a_b"]) == ("INPUT", "A_B")
    assert '"Input" would share a macro' in header.notes
    header.compile("int x[NET_OP_COUNT] = NET_OP_ORDER;")


def test_other_buffers_do_not_change_a_name(tmp_path):
    names = Header(graph_of(tmp_path, ODD_IDS), tmp_path).names
    shuffled = random.Random(1).sample(ODD_IDS, len(ODD_IDS))
    assert Header(graph_of(tmp_path, shuffled), tmp_path).names == names
    lasting = [each for each in shuffled if each not in ["Input", "INPUT", *SAME_CHECKSUM]]
    for part in lasting[::3], lasting[1::3], lasting[2::3]:
        assert Header(graph_of(tmp_path, part), tmp_path).names.items() <= names.items()


def test_the_manual_shows_true_names(tmp_path):
    page = (SOURCE_DIR / "docs" / "header.md").read_text()
    names = Header(graph_of(tmp_path, ["conv/1", "conv.1", "Conv_1"]), tmp_path).names
    assert [name for name in names.values() if f"`{name}`" not in page] == []


def test_best_gives_the_order(tmp_path):
    source = GRAPHS / "branches_listed.json"
    listed = [op["id"] for op in json.loads(source.read_text())["ops"]]
    header = Header(source, tmp_path, "--order", "best", "--json")
    order = re.findall(r'^    (\d+), /\* "(.*)" \*/', header.text, re.MULTILINE)
    assert [listed[int(index)] for index, _ in order] == [name for _, name in order]
    assert [name for _, name in order] == json.loads(header.printed)["order"] != listed
    assert header.macros["OP_COUNT"] == len(listed)
    assert "OP_ORDER" not in Header(source, tmp_path).macros


def test_alignment_suits_every_buffer(tmp_path):
    rows = "id,lower,upper,size,alignment\na,0,1,5,8\nb,0,1,5,{}\n"
    assert Header(saved(tmp_path / "a.csv", rows.format(12)), tmp_path).macros["ALIGNMENT"] == 24
    tensors = [
        {"id": "whole", "size": 128, "kind": "input"},
        {"id": "view", "size": 8, "view_of": "whole", "alignment": 32},
        {"id": "outside", "size": 8, "kind": "external", "alignment": 4096},
    ]
    source = saved(tmp_path / "a.json", json.dumps({"tensors": tensors, "ops": []}))
    assert Header(source, tmp_path).macros["ALIGNMENT"] == 32


def test_a_failure_keeps_the_old_header(ctl, tmp_path):
    rows = f"id,lower,upper,size,alignment\na,0,1,5,{2**40}\nb,1,2,5,{2**40 - 1}\n"
    old = saved(tmp_path / "net.h", "old")
    done = ctl("plan", "-", "-o", old, input=rows)
    assert (done.returncode, old.read_text()) == (1, "old")
    assert "no common multiple" in done.stderr


def test_pools(tmp_path):
    rows = (
        "id,lower,upper,size,alignment,pool\n"
        "a,0,2,100,4,size\npool,0,2,50,64,pool\nb,0,2,10,2,size\n"
    )
    # Spelled plainly, these would meet each other, a buffer's macro or a reserved name.
    flags = ["--pool=size=1K", "--pool=pool=1K", "--pool=peak=8", "--pool=_slow"]
    header = Header(saved(tmp_path / "a.csv", rows), tmp_path, *flags)
    macros, odd = header.macros, header.names["pool"]
    assert (macros["POOL_SIZE"], macros["SIZE_PEAK"], macros["SIZE_ALIGNMENT"]) == (0, 110, 4)
    assert (macros["A_POOL"], macros[f"{odd}_POOL"], macros[f"{odd}_SIZE"]) == (0, 1, 50)
    assert (macros["PEAK"], macros["ALIGNMENT"], macros["POOL_PEAK"]) == (160, 64, 2)
    assert "--pool size=1024 --pool pool=1024 --pool peak=8 --pool _slow" in header.text
    header.compile()


def test_it_is_the_same_from_anywhere(tmp_path, monkeypatch):
    source = graph_of(tmp_path, ["a", "b"]).rename(tmp_path / "a*\n??.json")
    first = Header(source, tmp_path, "--align=8", "--strategy=best").text
    assert 'plan "a\\x2a\\x0a\\x3f?.json" --strategy best --align 8 ' in first
    monkeypatch.chdir(tmp_path)
    flags = ["--threads=1", "--strategy=best", "--json", "--align=8"]
    assert Header(source.name, tmp_path, *flags).text == first


@pytest.mark.parametrize(
    ("name", "flags", "macro"),
    [
        ("my-net.v2.HPP", [], "MY_NET_V2_PEAK"),
        ("_net_.h", [], "NET_PEAK"),
        ("3d.h", ["--prefix=kNet"], "kNet_PEAK"),
    ],
)
def test_prefix(ctl, tmp_path, name, flags, macro):
    assert ctl("plan", GRAPHS / "chain.json", "-o", tmp_path / name, *flags).returncode == 0
    assert f"#define {macro} " in (tmp_path / name).read_text()


def test_a_prefix_sends_it_to_stdout(ctl):
    done = ctl("plan", "-", "-o", "-", "--prefix=N", input="id,lower,upper,size\na,0,1,7\n")
    assert done.stdout.endswith("#define N_A_OFFSET 0\n#define N_A_SIZE 7\n")


@pytest.mark.parametrize(
    "words",
    [
        *(f"plan -o a.h --prefix {prefix}" for prefix in ("1a", "_A", "A_", "A__B", "a-b", "é")),
        *["plan -o 3d.h", "plan -o .h", "plan -o a.csv --prefix A", "plan --prefix A"],
        *["convert -o a.h", "report -o a.h"],
    ],
)
def test_misuse_writes_nothing(ctl, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    assert ctl(*words.split(), GRAPHS / "chain.json").returncode == 2
    assert list(tmp_path.iterdir()) == []


def test_it_does_not_replace_its_input(ctl, tmp_path):
    rows = "id,lower,upper,size\na,0,1,7\n"
    source = saved(tmp_path / "rows.h", rows)
    assert (ctl("plan", source, "-o", source).returncode, source.read_text()) == (2, rows)

"""Graph files as people write them, their mistakes, and the commands that take them."""

import json

import pytest

CLEAN = """{"tensors": [
{"id": "x", "size": 100, "kind": "input"},
{"id": "7", "size": 1000},
{"id": "y", "size": 100, "kind": "output"}],
"ops": [
{"id": "f", "inputs": ["x"], "outputs": ["7"], "workspaces": [30]},
{"id": "g", "inputs": ["7"], "outputs": ["y"]}]}
"""
GRAPH = json.loads(CLEAN)


def changed(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new, 1)


def plan(ctl, graph, *flags):
    text = graph if isinstance(graph, str) else json.dumps(graph)
    done = ctl("plan", "-", "--json", *flags, input=text)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def offsets(answer):
    return {buffer["id"]: buffer["offset"] for buffer in answer["buffers"]}


def tensor(name, size=8, **keys):
    return {"id": name, "size": size} | keys


def op(name, inputs="", outputs="", **keys):
    return {"id": name, "inputs": inputs.split(), "outputs": outputs.split()} | keys


def test_json_lists_tensors_then_workspaces_with_their_steps(ctl):
    answer = plan(ctl, CLEAN)
    assert (answer["peak"], answer["bound"], answer["order"]) == (1130, 1130, ["f", "g"])
    assert [(b["id"], b["lower"], b["last_ops"], b["references"]) for b in answer["buffers"]] == [
        ("x", 0, ["f"], 1),
        ("7", 1, ["g"], 1),
        ("y", 2, [], 1),
        ("f/workspace0", 1, ["f"], 1),
    ]


SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf and blank lines": "\r\n \t" + CLEAN.replace("\n", "\r\n"),
    "comments": "// {a net}\n/* by hand */" + changed('"ops"', '/* two */ "ops" // more\n'),
    "ops first": json.dumps(GRAPH, sort_keys=True, indent="\t"),
    "id last": changed('"id": "g", ', "").replace('["y"]}', '["y"], "id": "g"}'),
    "nulls": changed("1000", '1000, "kind": null, "view_of": null, "alignment": null'),
    "integer ids": CLEAN.replace('"7"', "7"),
    "floats": changed("1000", "1e3").replace(": 100,", ": 100.000,").replace("30", "30.0"),
    "escapes": changed('"id": "x"', '"\\u0069d": "\\u0078"'),
    "across blocks": changed('"ops"', " " * ((1 << 20) - CLEAN.index('"ops"')) + '"ops"'),
}


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_give_the_same_plan(ctl, name):
    assert plan(ctl, SAME[name]) == plan(ctl, CLEAN)


MALFORMED = {
    "unknown key": (changed('"size": 1000', '"bytes": 1'), 3, 'tensor "7": unknown key "bytes"'),
    "an op's key": (changed('"ops"', '"stream"'), 5, 'unknown key "stream"'),
    "repeated key": (changed("1000", '1, "size": 2'), 3, '"size" is given twice'),
    "no size": (changed(', "size": 1000', ""), 3, 'tensor "7" has no "size"'),
    "no id": (changed('"id": "g", ', ""), 7, 'an op has no "id"'),
    "text for a number": (changed("1000", '"1K"'), 3, 'whole number, not the string "1K"'),
    "text for a list": (changed('["x"]', '"x"'), 6, 'op "f": "inputs" must be an array of ids'),
    "null in a list": (changed('["x"]', "[null]"), 6, "must be an id, not null"),
    "deep nesting": (changed('["x"]', "[" * 100000), 6, "must be an id, not an array"),
    "negative": (changed("1000", "-1"), 3, "negative"),
    "fraction": (changed("30", "1.024"), 6, '"workspaces" (1.024)'),
    "overflow": (changed("1000", str(2**63)), 3, "2^63 - 1"),
    "alignment 0": (changed("1000", '1, "alignment": 0'), 3, "above 0"),
    "kind": (changed('"input"', '"weight"'), 2, "persistent or external"),
    "order": (changed('"ops"', '"order": "dfs", "ops"'), 5, "listed, streams, any or best"),
    "half a pair": (changed("[30]", '[], "in_place": [["7"]]'), 6, "[output, input] pair"),
    "flat pair": (changed("[30]", '[], "in_place": ["7", "x"]'), 6, "[output, input] pair"),
    "offset without a base": (changed("1000", '1, "view_offset": 4'), 3, 'no "view_of"'),
    "duplicate tensor": (changed('"id": "y"', '"id": "x"'), 4, "first used on line 2"),
    "nul in an id": (changed('"y"', '"y\\u0000"'), 4, "without NUL"),
    "long id": (changed('"y"', f'"{"y" * 4097}"'), 4, "4096 bytes"),
    "endless string": (changed('"y"', '"' + "y" * (3 << 20) + '"'), 4, "1 MiB"),
    "cut short": (CLEAN[: CLEAN.index('"g"')], 7, "ends too early"),
    "trailing comma": (changed("}],", "},],"), 4, "comma"),
    "single quotes": (changed('"y"', "'y'"), 4, "double quotes"),
    "markdown": (f"```json\n{CLEAN}```", 1, "Markdown fence"),
    "nan": (changed("1000", "NaN"), 3, "without quotes"),
    "two graphs": (CLEAN + CLEAN, 8, "one JSON value"),
    "a list": ('[{"id": "a"}]', 1, 'the file must be an object with "tensors" and "ops"'),
    "empty object": ("{}", 1, '"tensors" and "ops"'),
    "a plan": ('{"peak": 1, "bound": 1}', 1, "a key of a plan, not of a graph"),
    "utf-16": (CLEAN.encode("utf-16"), 1, "UTF-16"),
    "latin-1": (changed('"y"', '"größe"').encode("latin-1"), 4, "UTF-8"),
    "crlf": (changed("1000", "true").replace("\n", "\r\n"), 3, "not true or false"),
    "second block": (
        "{" + "\n" * (1 << 19) + '"ops":[' + "\n" * (1 << 19) + "1",
        1 + (1 << 20),
        "",
    ),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_file_gets_its_line_and_cause(ctl, tmp_path, name):
    content, line, cause = MALFORMED[name]
    path = tmp_path / "net.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    done = ctl("plan", path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"{path}:{line}: ")
    assert cause in done.stderr


A, B, C = (tensor(name) for name in "abc")
MAKE = [op("f", outputs="a b c")]
SENSELESS = {
    "cycle": ([A, B], [op("f", "b", "a"), op("g", "a", "b")], {"order": "any"}, ["cycle", '"f"']),
    "cycle of afters": (
        [],
        [op("f", after=["g"]), op("g", after=["f"])],
        {"order": "best"},
        ["cycle", '"g"'],
    ),
    "unknown tensor": ([A], [op("f", "ghost", "a")], {}, ['"ghost"', '"f"']),
    "unknown op": ([], [op("f", after=["ghost"])], {}, ['"ghost"', '"f"']),
    "unknown base": ([tensor("v", view_of="ghost")], [], {}, ['"ghost"', '"v"']),
    "unknown in a chain": ([A, B, C], MAKE, {"contiguous": [["a", "ghost"]]}, ['"ghost"']),
    "duplicate op": ([], [op("f"), op("f")], {}, ['"f"', "duplicate"]),
    "produced twice": ([A], [op("f", "", "a"), op("g", "", "a")], {}, ['"a"', '"f"', '"g"']),
    "read before its producer": ([A], [op("g", "a"), op("f", "", "a")], {}, ['"a"', '"g"']),
    "never produced": ([A], [op("g", "a")], {}, ['"a"']),
    "view outside its base": (
        [A, tensor("v", view_of="a", view_offset=1)],
        [op("f", "", "a")],
        {},
        ['"v"', '"a"'],
    ),
    "view of itself": ([tensor("v", view_of="v")], [], {}, ['"v"']),
    "twice in a chain": ([A, B, C], MAKE, {"contiguous": [["a", "b", "a"]]}, ['"a"']),
    "chains that disagree": ([A, B, C], MAKE, {"contiguous": [["a", "b"], ["b", "a"]]}, ['"']),
    "chain against alignment": (
        [tensor("a", 3, alignment=4), tensor("b", alignment=4), C],
        MAKE,
        {"contiguous": [["a", "b"]]},
        ['"b"', "align"],
    ),
    "external in a chain": (
        [A, tensor("b", kind="external"), C],
        MAKE,
        {"contiguous": [["a", "b"]]},
        ['"b"', "external"],
    ),
    "too many at once": ([], [op(f"f{i}") for i in range(20001)], {"order": "any"}, ["ops"]),
}


@pytest.mark.parametrize("name", SENSELESS)
def test_a_senseless_graph_is_refused_by_name(ctl, name):
    tensors, ops, keys, words = SENSELESS[name]
    done = ctl("plan", "-", input=json.dumps({"tensors": tensors, "ops": ops} | keys))
    assert (done.returncode, done.stdout) == (1, "")
    for word in ["<stdin>:", *words]:
        assert word in done.stderr


def test_too_many_ops_are_refused_at_the_first_that_is_too_many(ctl):
    done = ctl("plan", "-", input='{"ops": [' + '{"id": 0},\n' * 1_000_010)
    assert done.stderr.startswith("<stdin>:1000001: too many ops")


def test_order_overrides_the_file(ctl):
    graph = {"ops": [op("f", workspaces=[10]), op("g", workspaces=[10])], "order": "any"}
    assert plan(ctl, graph)["peak"] == 20
    assert plan(ctl, graph, "--order", "listed")["peak"] == 10


def test_order_must_be_one_and_needs_a_graph(ctl):
    assert ctl("plan", "-", "--order", "dfs", input=CLEAN).returncode == 2
    done = ctl("plan", "-", "--order", "any", input="size,lower,upper\n1,0,1\n")
    assert (done.returncode, "--order is for graphs" in done.stderr) == (2, True)


def test_align_combines_with_own_alignments_and_spares_views_and_chains(ctl):
    tensors = [tensor("a", 5), tensor("b", 5), tensor("c", 5, alignment=3), tensor("d", 500)]
    graph = {
        "tensors": [*tensors, tensor("v", 1, view_of="a", view_offset=1)],
        "ops": [op("f", "", "a b c d", workspaces=[1, 1])],
        "contiguous": [["a", "b"]],
    }
    at = offsets(plan(ctl, graph, "--align", "16"))
    assert [at[name] % 16 for name in ("a", "d", "f/workspace0", "f/workspace1")] == [0] * 4
    assert (at["c"] % 48, at["b"] - at["a"], at["v"] - at["a"]) == (0, 5, 1)


MIXED = json.dumps(
    {
        "tensors": [
            tensor("x", 1000, kind="external"),
            tensor("a", 100),
            tensor("v", 4, view_of="a", view_offset=2),
            tensor("b", 100, kind="output"),
        ],
        "ops": [op("f", "x", "a", workspaces=[20]), op("g", "a", "b", in_place=[["b", "a"]])],
    }
)


def test_no_reuse_counts_neither_views_nor_externals(ctl):
    assert "no reuse       220 bytes" in ctl("plan", "-", input=MIXED).stdout


def test_csv_has_the_buffers_with_bytes_and_ends_an_input_where_it_is_overwritten(ctl):
    rows = [row.split(",") for row in ctl("plan", "-", "-o", "-", input=MIXED).stdout.split()[1:]]
    assert [row[:2] for row in rows] == [["a", "1"], ["b", "2"], ["f/workspace0", "1"]]
    assert (rows[0][2], rows[0][4]) == ("2", rows[1][4])


@pytest.mark.parametrize("order", ["streams", "any"])
def test_steps_are_not_trusted_for_ops_that_run_at_once(ctl, tmp_path, order):
    done = ctl("plan", "-", "--order", order, "-o", tmp_path / "out.csv", input=CLEAN)
    assert (done.returncode, "not written as CSV" in done.stderr) == (1, True)
    assert not (tmp_path / "out.csv").exists()
    ctl("plan", "-", "--order", order, "-o", tmp_path / "out.json", input=CLEAN)
    assert json.loads((tmp_path / "out.json").read_text())["peak"] == 1130
    done = ctl("overlay", "-", "--order", order, "--size", 1, "--steps", "2,2", input=CLEAN)
    assert (done.returncode, "at once" in done.stderr) == (1, True)


def test_overlay_finds_the_room_that_a_workspace_left(ctl):
    done = ctl("overlay", "-", "--size", 20, "--steps", "2,2", input=MIXED)
    assert int(done.stdout) == offsets(plan(ctl, MIXED))["f/workspace0"]
    assert ctl("overlay", "-", "--size", 1, "--steps", "1,2", input=MIXED).returncode == 3


@pytest.mark.parametrize("flag", ["--external=7", "--persistent=*"])
def test_overlay_uses_the_plan_that_has_the_same_kinds(ctl, flag):
    done = ctl("overlay", "-", flag, "--size", 0, "--steps", "1,1", "--json", input=CLEAN)
    planned = json.loads(ctl("plan", "-", flag, "--json", input=CLEAN).stdout)
    assert json.loads(done.stdout)["peak"] == planned["peak"] != plan(ctl, CLEAN)["peak"]


def test_verify_says_that_a_graph_is_no_placement(ctl):
    done = ctl("verify", "-", input=CLEAN)
    assert (done.returncode, "a placement is a CSV" in done.stderr) == (1, True)


def test_a_reserved_graph_has_bytes_for_all_but_its_externals(ctl, daemon):
    done = ctl("reserve", "-", "--name", "net", "--json", input=MIXED)
    at = offsets(json.loads(done.stdout))
    assert (at["x"], at["a"] % 64, at["f/workspace0"] % 64) == (None, 0, 0)
    assert ctl("write", "net", "a", input="abcdefgh").returncode == 0
    assert ctl("read", "net", "v").stdout == "cdef"
    for command in ("read", "write"):
        done = ctl(command, "net", "x", input="")
        assert (done.returncode, '"x" is external' in done.stderr) == (1, True)

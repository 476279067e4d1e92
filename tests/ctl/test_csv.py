"""The CSV reader and writer, through memplanctl plan."""

import csv
import io
import json
import random

import pytest

CLEAN = "id,lower,upper,size\nconv,0,2,1024\nrelu,1,3,80\n重み,2,4,60\n"
HEADER = "id,lower,upper,size\n"


@pytest.fixture
def plan(ctl, tmp_path):
    """plan(content, *options) plans a file called in.csv, with --json."""

    def run(content, *options):
        path = tmp_path / "in.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ctl("plan", path, "--json", *options)

    return run


def answer(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def column(done, key):
    return [buffer[key] for buffer in answer(done)["buffers"]]


def each_row(edit, separator=","):
    return "".join(separator.join(edit(line.split(","))) + "\n" for line in CLEAN.splitlines())


SAME = {
    "bom": "\ufeff" + CLEAN,
    "bom and quotes": "\ufeff" + each_row(lambda row: [f'"{cell}"' for cell in row]),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and blank cells": each_row(lambda row: ["", *row[:2], "", *row[2:]], "\t"),
    "sep line": "sep=|\r\n" + CLEAN.replace(",", "|"),
    "spaces": each_row(lambda row: [f"  {cell} " for cell in row]),
    "no-break spaces": CLEAN.replace("size", "size\xa0").replace("80", "\xa080\xa0"),
    "capitals": CLEAN.replace(HEADER, "ID,Lower,UPPER,Size\n"),
    "other names": CLEAN.replace(HEADER, "Buffer ID,begin,upper,bytes\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "titles": 'My "net, v2;\nsize,3\n\n# a comment\n' + CLEAN,
    "header named in a comment": "# columns: id,lower,upper,size\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "comment between rows": CLEAN.replace("relu", "# next, the rest\nrelu"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "reversed columns": each_row(lambda row: row[::-1]),
    "extra columns": each_row(lambda row: ['"a,\nb"', *row, '5" disk']).replace("a,\nb", "n", 1),
    "name beside id": each_row(lambda row: ["name", *row]),
    "trailing separator": each_row(lambda row: [*row, ""]),
    "point zero": CLEAN.replace("1024", "1024.0").replace("80", "80.00"),
    "decimal comma": CLEAN.replace(",", ";").replace("1024", "1024,00"),
    "exponents": CLEAN.replace("1024", "1.024000000000000000e+03").replace("80", "8E1"),
    "last_step": "id,First Step,last_step,size\nconv,0,1,1024\nrelu,1,2,80\n重み,2,3,60\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_gives_the_clean_plan(plan, content):
    done = plan(content)
    assert answer(done) == answer(plan(CLEAN))
    assert column(done, "id") == ["conv", "relu", "重み"]
    assert done.stderr == ""


REFUSED = {
    "empty": ("", 1, "empty"),
    "no header": ("a,0,1,8\n", 1, "no header"),
    "missing column": ("title\nid,lower,upper\na,0,1\n", 2, "needs size"),
    "column twice": ("id,lower,upper,size,Size\n", 1, "size appears twice"),
    "two ends": ("lower,upper,last_step,size\n", 1, "upper and last_step"),
    "two sizes": ("lower,upper,size,bytes\n", 1, "size and bytes"),
    "negative": (HEADER + "a,-1,1,8\n", 2, 'lower "-1" is negative'),
    "fraction": (HEADER + "a,0,1,1.5\n", 2, '"1.5" is not an integer'),
    "tiny": (HEADER + "a,0,1,1e-3\n", 2, "not an integer"),
    "unit": (HEADER + "a,0,1,4KB\n", 2, "not an integer"),
    "nan": (HEADER + "a,0,1,NaN\n", 2, "not an integer"),
    "blank": (HEADER + "a,0,,8\n", 2, "upper is blank"),
    "thousands comma": (HEADER + 'a,0,1,"1,024"\n', 2, "ambiguous"),
    "thousands point": (HEADER + "a,0,1,2.000\n", 2, "ambiguous"),
    "bare thousands comma": (HEADER + "a,0,1,1,024\n", 2, "more fields"),
    "the same before a blank column": ("id,lower,upper,size,\na,0,1,1,024\n", 2, "more fields"),
    "overflow": (HEADER + f"a,0,1,{2**63}\n", 2, "overflows"),
    "wrap-around": (HEADER + f"a,0,1,{2**64 + 8}\n", 2, "overflows"),
    "last step overflows": (f"lower,last_step,size\n0,{2**63 - 1},8\n", 2, "overflows"),
    "sum overflows": (HEADER + f"a,0,1,{2**62}\nb,0,1,{2**62}\n", 3, "overflows"),
    "empty lifetime": (HEADER + "a,3,3,8\n", 2, "name the column last_step"),
    "backwards": ("lower,last_step,size\n3,2,8\n", 2, "last_step (2) must not be below"),
    "duplicate": (HEADER + "a,0,1,8\n\nb,0,1,8\na,0,1,8\n", 5, "first used on line 2"),
    "short row": (HEADER + "a,0,1,8\nb,0,1\n", 3, "only 3 of the header's 4"),
    "totals": (HEADER + "a,0,1,8\nb,1,2,8\nTotal,1,3,16\n", 4, "sums"),
    "unclosed quote": (HEADER + '"a,0,1,8\nb,0,1,8\n', 2, "quote is not closed"),
    "stray quote": (HEADER + '"a,0,1,8\n"b",0,1,8\n', 2, "quote is not closed"),
    "line after a quoted line end": (HEADER + '"a\r\nb",0,1,8\r\nc,0,1,x\r\n', 4, '"x"'),
    "latin-1": ((HEADER + "café,0,1,8\n").encode("latin-1"), 2, "not valid UTF-8"),
    "utf-16": (CLEAN.encode("utf-16"), 1, "UTF-16"),
    "utf-16 without a mark": (CLEAN.encode("utf-16-be"), 1, "UTF-16"),
    "nul": (HEADER + "a\0b,0,1,8\n", 2, "NUL"),
    "workbook": (b"PK\3\4\x14\0", 1, "workbook"),
    "zero alignment": ("lower,upper,size,alignment\n0,1,8,0\n", 2, "alignment"),
    "bad gap": ("lower,upper,size,gaps\n0,9,8,\n0,9,8,3..5\n", 3, 'buffer "1": gap "3..5"'),
    "gap outside": ("lower,upper,size,gaps\n0,9,8,7-12\n", 2, "inside"),
    "long id": (HEADER + "x" * 5000 + ",0,1,8\n", 2, "longer than"),
    "long line": (HEADER + "x" * (3 << 20), 2, "1 MiB"),
    "many fields": (HEADER + "a,0,1,8" + "," * 20000 + "\n", 2, "fields"),
}


@pytest.mark.parametrize(("content", "line", "cause"), REFUSED.values(), ids=REFUSED)
def test_anything_else_is_refused_with_file_line_and_cause(plan, content, line, cause):
    done = plan(content)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr.partition(f"in.csv:{line}: ")[2], done.stderr


NOTED = {
    "end": ("start,end,size\n0,1,8\n1,2,8\n", 16, "inclusive"),
    "rounded": (HEADER + "a,0,1,1.05E+06\n", 1050000, "rounded"),
    "hash": (HEADER + "#1,0,1,8\n#2,0,1,8\n", 16, "read as a buffer"),
}


@pytest.mark.parametrize(("content", "peak", "note"), NOTED.values(), ids=NOTED)
def test_a_doubtful_reading_is_noted_once(plan, content, peak, note):
    done = plan(content)
    assert answer(done)["peak"] == peak
    assert done.stderr.count(note) == 1


def test_the_row_past_two_million_is_refused(plan):
    done = plan("lower,upper,size\n" + "0,1,1\n" * 2_000_001 + "not read\n")
    assert done.returncode == 1
    assert "in.csv:2000002: too many rows" in done.stderr


@pytest.mark.parametrize("shift", range(8))
def test_a_crlf_at_the_edge_of_a_read_is_one_line_end(plan, shift):
    rows = 160_000
    done = plan(" " * shift + "lower,upper,size\r\n" + "0,1,10\r\n" * rows + "0,1,x\r\n")
    assert f"in.csv:{rows + 2}: " in done.stderr


def test_ids_default_to_the_index(plan):
    assert column(plan("lower,upper,size\n0,1,8\n\n0,1,8\n"), "id") == ["0", "1"]
    assert column(plan(HEADER + "a,0,1,8\n,0,1,8\n"), "id") == ["a", "1"]


def test_a_header_alone_is_an_empty_problem(plan):
    done = plan(HEADER)
    assert (answer(done)["peak"], answer(done)["buffers"]) == (0, [])


def test_large_numbers_keep_every_digit(plan):
    assert column(plan(HEADER + f"a,0,1,{2**53 + 1}.0\n"), "size") == [2**53 + 1]


def test_columns_are_kept_with_half_open_ends(ctl):
    given = "id,lower,last_step,size,gaps,alignment,offset\na,0,9,8,1-2 5-6@0:4,4,12\nb,0,0,0,,,\n"
    assert ctl("plan", "-", "-o", "-", input=given).stdout == (
        "id,lower,upper,size,alignment,gaps,offset\na,0,10,8,4,1-3 5-7@0:4,12\nb,0,1,0,1,,0\n"
    )


def test_ids_survive_a_round_trip_and_are_never_formulas(plan, ctl, tmp_path):
    rng = random.Random(1)
    letters = "ab'\"=+-@#,; \t\r\n\x1b\x9bé\xa0"
    ids = sorted({"".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in range(3000)})

    def cell(name):
        guard = "'" if name.lstrip("'").startswith(tuple("=+-@\t\r")) else ""
        return '"' + guard + name.replace('"', '""') + '"'

    out = tmp_path / "out.csv"
    first = plan(HEADER + "".join(f"{cell(name)},0,1,8\n" for name in ids), "-o", out)
    assert column(first, "id") == ids
    assert not {"\x1b", "\x9b"} & set(first.stdout)
    rows = list(csv.reader(io.StringIO(out.read_bytes().decode(), newline="")))[1:]
    assert len(rows) == len(ids)
    assert not [row for row in rows if row[0].startswith(tuple("=+-@\t\r"))]
    assert answer(ctl("verify", out, "--json"))["buffers"] == answer(first)["buffers"]


def test_messages_show_control_characters_as_text(plan):
    done = plan(HEADER + "\x1b[2J\u009b\u202e,1,1,8\n")
    assert '"\\x1b[2J\\xc2\\x9b\\xe2\\x80\\xae"' in done.stderr

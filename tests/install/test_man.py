"""The man pages say what --help, the configuration reader and the header do."""

import os
import re

import pytest
from programs import BUILD_DIR, SOURCE_DIR, compile_command, run
from systemd_support import attempt, need, output_of

PAGES = ["memplanctl.1", "libmemplan.3", "mempland.conf.5", "mempland.8"]
OPTION = re.compile(r"--[a-z-]+")


def source_of(page):
    return (SOURCE_DIR / "docs" / "man" / f"{page}.scd").read_text()


def terms_in(text):
    """The lines that an indented description follows."""
    return re.findall(r"(?m)^\*.*(?=\n\t)", text)


def example_in(page):
    return re.search(r"(?s)# EXAMPLE\n\n```\n(.*?)```", source_of(page))[1]


def test_memplanctl_has_every_command_and_option_and_no_other():
    commands = re.findall(r"(?m)^  ([a-z]+)  ", run("memplanctl", "--help").stdout)
    helps = [run("memplanctl", command, "--help").stdout for command in commands]
    terms = terms_in(source_of("memplanctl.1"))
    synopses = {re.sub(r"[*_]| \[\*.*", "", term) for term in terms if not term.startswith("*-")}
    assert synopses == {re.match(r"Usage: memplanctl (.*) \[OPTIONS", each)[1] for each in helps}
    assert set(OPTION.findall(" ".join(terms))) == set(OPTION.findall(" ".join(helps)))


def test_mempland_has_every_option_and_no_other():
    described = OPTION.findall(" ".join(terms_in(source_of("mempland.8"))))
    assert set(described) == set(OPTION.findall(run("mempland", "--help").stdout))


@pytest.mark.parametrize("section", ["daemon", "limits", "arena NAME"])
def test_the_configuration_has_every_key_and_no_other(tmp_path, section):
    (tmp_path / "conf").write_text(f"[{section}]\nnonsense = 1\n")
    refusal = run("mempland", "--check-config", tmp_path / "conf").stderr
    keys = re.search(r"(?:takes only|takes|are:) (.*)", refusal)[1]
    text = source_of("mempland.conf.5").split(f"## [{section}]")[1].split("\n#")[0]
    described = re.findall(r"\*([a-z-]+)\*", " ".join(terms_in(text)))
    assert set(described) == set(re.findall(r"[a-z-]+", keys)) - {"and"}


def test_the_configurations_example_is_valid(tmp_path):
    (tmp_path / "conf").write_text(example_in("mempland.conf.5"))
    checked = run("mempland", "--check-config", tmp_path / "conf")
    assert checked.returncode == 0, checked.stderr


def test_the_library_page_uses_only_the_headers_names():
    header = (SOURCE_DIR / "client/lib/memplan.h").read_text()
    used = set(re.findall(r"\bmemplan_\w+", source_of("libmemplan.3")))
    assert used and used <= set(re.findall(r"\w+", header))


def test_the_librarys_example_runs(tmp_path):
    output_of(*compile_command(tmp_path / "example"), input=example_in("libmemplan.3"))
    assert output_of(tmp_path / "example") == "shared\n"


@pytest.mark.parametrize("page", PAGES)
def test_man_has_no_warning(page):
    need("man")
    built = BUILD_DIR / "docs" / "man" / page
    if not built.exists():
        pytest.skip("the man pages were not built, as scdoc is missing")
    # Wide, because a long prefix cannot be broken.
    environment = os.environ | {"MANWIDTH": "300", "LC_ALL": "C.UTF-8"}
    shown = attempt("man", "--warnings", "--local-file", built, env=environment)
    assert (shown.returncode, shown.stderr) == (0, "")
    assert "SEE ALSO" in shown.stdout
    assert not re.search(r"@\w+@", shown.stdout)
    # scdoc takes an underscore for markup unless it is inside a word.
    for name in re.findall(r"[A-Za-z]+(?:_[A-Za-z]+)+", source_of(page)):
        assert name in shown.stdout or name == "PACKAGE_VERSION"

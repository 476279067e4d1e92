"""The example in docs/ggml.md. Without ggml, its skip stands for the adapter's C tests too."""

import pytest
from programs import SOURCE_DIR, is_built_with, run


def test_the_manual_shows_the_example():
    example = (SOURCE_DIR / "client/ggml/example.c").read_text()
    assert f"```c\n{example}```" in (SOURCE_DIR / "docs/ggml.md").read_text()


def test_the_example_runs(daemon):
    if not is_built_with("GGML"):
        pytest.skip("configure found no ggml, so the ggml adapter and its tests were not built")
    result = run("client/ggml/example")
    assert (result.returncode, result.stdout, result.stderr) == (0, "14\n17\n", "")
    assert daemon.status()["used"] == 0

"""`memplanctl exec` with real programs. It is no part of `make check`.

Set LLAMA_SERVER to that program, NODE_LLAMA_CPP to the folder whose node_modules has that package,
or both.
"""

import contextlib
import functools
import os

import gguf_model
import pytest
from llama_programs import SHARING, Node, Server, memory

KINDS = {"LLAMA_SERVER": Server, "NODE_LLAMA_CPP": Node}
COUNT = 6


@pytest.mark.parametrize("variable", [name for name in KINDS if name in os.environ])
def test_three_processes_hold_one_copy(daemon, tmp_path, variable):
    kind = functools.partial(KINDS[variable], os.environ[variable])
    model, other = tmp_path / "model.gguf", tmp_path / "other.gguf"
    # Node's own heap varies by megabytes from run to run.
    layers = 8 if variable == "LLAMA_SERVER" else 24
    size = gguf_model.write(model, 1, layers)
    gguf_model.write(other, 2, layers)

    def start(stack, paths, prefix):
        programs = [stack.enter_context(kind(path, prefix)) for path in paths]
        for program in programs:
            program.wait()
        return programs, [program.tokens(COUNT) for program in programs]

    with contextlib.ExitStack() as stack:
        programs, expected = start(stack, [model] * 3 + [other], ())
        plain = memory(programs[:3], daemon)
    assert len(expected[0]) == COUNT
    assert expected[0] != expected[3]

    with contextlib.ExitStack() as stack:
        programs, tokens = start(stack, [model] * 3, SHARING)
        saving = (plain - memory(programs, daemon)) / (2 * size)
        print(f"saved {saving:.1%} of two copies")
        fourth, its_tokens = start(stack, [other], SHARING)
        assert tokens + its_tokens == expected
        assert [program.complaints() for program in programs + fourth] == [[]] * 4
        assert saving >= 0.9

        programs[0].process.kill()
        daemon.kill()
        assert [program.tokens(COUNT) for program in programs[1:] + fourth] == expected[1:]

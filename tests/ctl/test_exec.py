"""`memplanctl exec` without the real ggml, for which see tests/ggml/test_exec.py."""

import os
import re
import signal
import socket
import subprocess

import pytest
from preloading import EXEC, LIBRARY, compile_c, environment
from programs import PATIENCE

STAND_IN = """
#include <stdio.h>
void ggml_backend_buffer_set_usage(void *buffer, int use) { printf("%s usage %d\\n", TAG, use); }
void ggml_backend_buffer_free(void *buffer) { printf("%s free\\n", TAG); }
void *ggml_mul_mat(void *context, void *matrix, void *input) { return input; }
#ifdef KIND
static char borrowed;
void *ggml_backend_cpu_buffer_from_ptr(void *bytes, size_t size) { return &borrowed; }
const char *ggml_backend_buffer_name(void *buffer) { return buffer == &borrowed ? BORROWED : KIND; }
size_t ggml_backend_buffer_get_size(void *buffer) { return 1 << 20; }
void *ggml_backend_buffer_get_base(void *buffer) { __builtin_trap(); }
#endif
int run(void)
{
    char buffer;
    void *tensor[4] = {0};
    tensor[FIELD] = &buffer;
    ggml_backend_buffer_set_usage(&buffer, 1);
    int status = ggml_mul_mat(NULL, tensor, &buffer) == &buffer ? 7 : 1;
    ggml_backend_buffer_free(&buffer);
    return status;
}
"""
HOST = """
#include <dlfcn.h>
int main(int argc, char **argv)
{
    int status = 0;
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        status = ((int (*)(void))dlsym(library, "run"))();
        if (i > 1)
            dlclose(library);
    }
    return status;
}
"""


def execute(*words, env=None, before=(), **options):
    command = [*before, *EXEC, *words]
    options |= {"capture_output": True, "text": True, "timeout": PATIENCE}
    return subprocess.run(command, env=env or environment(), **options)


def stand_in(folder, tag, *defines, field=1):
    flags = ["-shared", "-fPIC", "-O0", f'-DTAG="{tag}"', f"-DFIELD={field}", *defines]
    return compile_c(folder / f"{tag}.so", STAND_IN, "-fsemantic-interposition", *flags)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("host") / "host", HOST, "-ldl")


def test_a_program_without_ggml_pays_nothing():
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.environ["MEMPLAN_SOCKET"])
        listener.listen()
        listener.setblocking(False)
        done = execute("--", "cat", "/proc/self/maps")
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (done.returncode, done.stderr) == (0, "")
    assert set(re.findall(r"libmemplan\S*|libmsgpack|libsodium", done.stdout)) == {LIBRARY.name}


def test_the_library_exports_only_its_hooks():
    listed = subprocess.check_output(["nm", "-Dj", "--defined-only", LIBRARY], text=True)
    hooks = ["backend_buffer_free", "backend_buffer_set_usage", "get_rows", "mul_mat", "mul_mat_id"]
    assert listed.split() == [f"ggml_{name}" for name in hooks]


@pytest.mark.parametrize("dashes", [[], ["--"]])
def test_the_programs_arguments_are_its_own(dashes):
    words = ["--help", "--socket", "", "--", "a b", "-x", "--keep"]
    done = execute("--keep", *dashes, "printf", "%s\\n", *words)
    assert (done.returncode, done.stdout.splitlines()) == (0, words)


@pytest.mark.parametrize(("script", "status"), [("exit 42", 42), ("kill $$", -signal.SIGTERM)])
def test_how_it_ends_passes_through(script, status):
    assert execute("--", "sh", "-c", script).returncode == status


@pytest.mark.parametrize("setting", ["--default-signal", "--ignore-signal=CHLD,HUP"])
def test_signals_are_as_they_came(setting):
    before, words = ["env", setting], ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    expected = subprocess.check_output(before + words, text=True)
    assert execute("--", *words, before=before).stdout == expected


def test_a_closed_stream_stays_closed():
    before = ["sh", "-c", 'exec "$@" <&-', "sh"]
    assert execute("--", "test", "!", "-e", "/proc/self/fd/0", before=before).returncode == 0


def test_an_existing_preload_stays_first():
    env = environment("libm.so.6")
    done = execute("--", "printenv", "LD_PRELOAD", env=env)
    assert done.stdout == f"{env['LD_PRELOAD']}:{LIBRARY}\n"


def test_a_command_that_cannot_run(tmp_path):
    for command, status in ("no-such-program", 127), (tmp_path, 126):
        done = execute("--", command)
        assert done.returncode == status
        assert re.fullmatch(r"memplanctl: cannot run .*\n", done.stderr)
    assert execute("--").returncode == 2


@pytest.mark.parametrize(
    ("kind", "borrowed", "field", "reason"),
    [
        (None, None, 1, "not recognised"),
        ("CPU", "CPU", 1, "not recognised"),
        ("CPU", "CPU_Mapped", 2, "not recognised"),
        ("CUDA0", "CPU_Mapped", 1, "GPU"),
        ("CUDA_Host", "CPU_Mapped", 1, "GPU"),
    ],
)
def test_a_ggml_that_cannot_share_runs_as_usual(host, tmp_path, kind, borrowed, field, reason):
    defines = [f'-DKIND="{kind}"', f'-DBORROWED="{borrowed}"'] if kind else []
    done = execute("--", host, stand_in(tmp_path, "a", *defines, field=field))
    assert done.returncode == 7
    assert done.stdout.startswith("a usage 1\na free\n")
    assert re.fullmatch(f"memplan: the weights are not shared: .*{reason}.*\n", done.stderr)


def test_each_copy_of_ggml_gets_its_own_calls(host, tmp_path):
    done = execute("--", host, *(stand_in(tmp_path, tag) for tag in "abc"))
    assert done.stdout == "".join(f"{tag} usage 1\n{tag} free\n" for tag in "abc")

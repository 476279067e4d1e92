"""Unmodified programs that run llama.cpp, each on one thread, and the memory that they take."""

import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from programs import BUILD_DIR, PATIENCE, wait_until

SHARING = (BUILD_DIR / "memplanctl", "exec", "--")


class Program:
    def __init__(self, command, **streams):
        self.folder = tempfile.TemporaryDirectory(prefix="memplan-", dir="/tmp")
        self.log = Path(self.folder.name, "log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command(), stderr=log, text=True, **streams)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self.folder.cleanup()

    def complaints(self):
        return re.findall(r"memplan(?:ctl)?: .*", self.log.read_text(errors="replace"))

    def cpu_seconds(self):
        """By the clock that clock_getcpuclockid gives, which Python lacks."""
        return time.clock_gettime(~self.process.pid << 3 | 2)


class Server(Program):
    """llama-server, on a Unix socket."""

    def __init__(self, program, model, prefix=(), flags=("--no-mmap",)):
        fixed = "-t 1 -c 256 -b 32 -np 1 --threads-http 1 --cache-ram 0 --no-warmup --offline"
        command = [*prefix, program, "-m", model, *fixed.split(), *flags, "--host"]
        super().__init__(lambda: [*command, f"{self.folder.name}/http.sock"])

    def ask(self, method, path, body=None):
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(PATIENCE)
            connection.sock.connect(f"{self.folder.name}/http.sock")
            connection.request(method, path, body and json.dumps(body))
            return json.load(connection.getresponse())

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.ask("GET", "/health").get("status") == "ok"
        except OSError:
            return False

    def wait(self):
        wait_until(self.is_ready, "llama-server has loaded the model")

    def tokens(self, count):
        request = {"prompt": [1, 300], "n_predict": count, "temperature": 0, "ignore_eos": True}
        # Random bytes are not UTF-8, which the server's reply has to be.
        request["logit_bias"] = [[token, False] for token in range(259)]
        request |= {"return_tokens": True, "cache_prompt": False}
        return self.ask("POST", "/completion", request)["tokens"]


class Node(Program):
    """node-llama-cpp, which repacks the weights where the processor has AVX2."""

    def __init__(self, folder, model, prefix=()):
        script = Path(__file__).with_name("llama_worker.mjs")
        command = [*prefix, "node", "--expose-gc", "--max-semi-space-size=1", script, folder, model]
        super().__init__(lambda: command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def wait(self):
        assert self.process.stdout.readline() == "ready\n", self.log.read_text()

    def tokens(self, count):
        print(count, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def memory(programs, daemon):
    """The private and shared bytes of all of them, and every page of the daemon's arenas."""
    pids = [daemon.pid, *(program.process.pid for program in programs)]
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    private = 1024 * sum(map(int, re.findall(r"Pss_Anon: +(\d+)", rollups)))
    status = daemon.status()
    return private + status["used"] + status["cached"]


def mapped_from(model, program):
    """The resident bytes of the model's file that it maps."""
    maps = Path(f"/proc/{program.process.pid}/smaps").read_text()
    return 1024 * sum(map(int, re.findall(rf"(?s){re.escape(str(model))}\n.*?Rss: +(\d+)", maps)))

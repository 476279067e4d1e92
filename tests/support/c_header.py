"""Makes C headers with memplanctl, reads their macros and compiles them."""

import re
import shutil
import subprocess

from programs import PATIENCE, run

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wundef", "-fsyntax-only"]
COMPILERS = [
    ["gcc", "-xc", "-std=c99"],
    ["g++", "-xc++", "-std=c++11"],
    ["clang", "-xc", "-std=c99", "-Wreserved-identifier"],
    ["clang++", "-xc++", "-std=c++17", "-Wreserved-identifier"],
]


class Header:
    """`macros` lacks the prefix, and has numbers where the values are. `names` is by comment."""

    def __init__(self, source, folder, *flags):
        self.path = folder / "net.h"
        done = run("memplanctl", "plan", source, "-o", self.path, *flags)
        assert done.returncode == 0, done.stderr
        self.printed, self.notes = done.stdout, done.stderr
        self.text = self.path.read_text(encoding="ascii")
        defined = re.findall(r"^#define NET_(\w+) (.*)$", self.text, re.MULTILINE)
        self.macros = {name: int(value) if value.isdigit() else value for name, value in defined}
        assert len(self.macros) == len(defined) == self.text.count("\n#")
        pattern = r'^/\* "(.*)".*\*/\n#define NET_(\w+)_(?:POOL|OFFSET|SIZE) '
        found = re.findall(pattern, self.text, re.MULTILINE)
        self.names = {unescape(comment): name for comment, name in found}

    def compile(self, code=""):
        """Includes it twice, with each compiler that is installed."""
        commands = [command for command in COMPILERS if shutil.which(command[0])]
        assert commands
        for command in commands:
            done = subprocess.run(
                [*command, *WARNINGS, f"-I{self.path.parent}", "-"],
                input='#include "net.h"\n' * 2 + code + "\n",
                capture_output=True,
                text=True,
                timeout=PATIENCE,
                check=False,
            )
            assert done.returncode == 0, done.stderr


def unescape(comment):
    return comment.encode().decode("unicode_escape").encode("latin-1").decode()

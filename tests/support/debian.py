"""A minimal system of this machine's Debian release, and packages for it.

This machine's apt downloads everything, since only it knows the machine's mirrors and proxies.
debootstrap and the container's apt get files from it, and use no network.
"""

import contextlib
import hashlib
import platform
import shutil
import tempfile
from pathlib import Path

from systemd_support import output_of

# What a server has before anyone installs memplan: systemd, and its managers for single users.
BASE = ("systemd", "systemd-sysv", "dbus", "libpam-systemd", "dbus-user-session")
# They differ from one moment to the next, are apt's and dpkg's records, or are users' own.
CHANGING = ("/dev", "/proc", "/run/user", "/sys", "/var/cache", "/var/lib/apt", "/var/log")


@contextlib.contextmanager
def downloaded(status, *wanted):
    """A folder with the packages that a system with this dpkg status needs for the wanted ones."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "status").write_text(status)
        Path(folder, "partial").mkdir()
        settings = [f"-oDir::State::{x}={folder}/{x}" for x in ("status", "extended_states")]
        settings += [f"-oDir::Cache={folder}", f"-oDir::Cache::archives={folder}"]
        options = ("--yes", "--download-only", "--no-install-recommends", "-oAcquire::Retries=3")
        output_of("apt-get", "install", *options, *settings, *wanted)
        # apt writes an epoch's colon as %3a, which is misread where the name is part of a URL.
        for file in list(Path(folder).glob("*%*.deb")):
            file.rename(file.with_name(file.name.replace("%", "")))
        yield Path(folder)


def make_mirror(folder, suite, architecture):
    """Gives a folder of packages the two lists that debootstrap reads."""
    name = f"main/binary-{architecture}/Packages"
    packages = output_of("dpkg-scanpackages", ".", cwd=folder).encode()
    index = folder / "dists" / suite / name
    index.parent.mkdir(parents=True)
    index.write_bytes(packages)
    (folder / "dists" / suite / "Release").write_text(
        f"Codename: {suite}\nArchitectures: {architecture}\nComponents: main\n"
        f"SHA256:\n {hashlib.sha256(packages).hexdigest()} {len(packages)} {name}\n"
    )


def bootstrap(root):
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    architecture = output_of("dpkg", "--print-architecture").strip()
    required = f"?priority(required) ?architecture({architecture})"
    minbase = (required, "apt", "?exact-name(usr-is-merged)")
    (root / "etc/dpkg/dpkg.cfg.d").mkdir(parents=True)
    (root / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
    with downloaded("", *minbase, *BASE) as mirror:
        make_mirror(mirror, suite, architecture)
        # apt has checked the signatures.
        options = ("--no-check-gpg", "--variant=minbase", f"--include={','.join(BASE)}")
        output_of("debootstrap", *options, suite, root, mirror.as_uri(), timeout=900)
    # Without its lists, apt there can install only the files that it is given.
    shutil.rmtree(root / "var/lib/apt/lists")
    shutil.rmtree(root / "var/cache/apt")


def apt(system, *words):
    command = ("apt-get", "--yes", "--no-install-recommends", *words)
    system.run("env", "DEBIAN_FRONTEND=noninteractive", *command, input="")


def install_files(system, files):
    folder = system.path("/var/cache/to-install")
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    apt(system, "install", *(f"/var/cache/to-install/{x.name}" for x in folder.iterdir()))
    shutil.rmtree(folder)


def install_from_debian(system, *wanted):
    """Installs the packages that are named. Of a package's file, only what its Depends asks for."""
    with downloaded(system.path("/var/lib/dpkg/status").read_text(), *wanted) as folder:
        install_files(system, folder.glob("*.deb"))


def repack_as_next(file, folder):
    """The same files with a higher version."""
    version = output_of("dpkg-deb", "--field", file, "Version").strip()
    tree = folder / file.stem
    output_of("dpkg-deb", "--raw-extract", file, tree)
    control = tree / "DEBIAN/control"
    control.write_text(control.read_text().replace(version, f"{version}+next"))
    output_of("dpkg-deb", "-Znone", "--build", tree, folder / file.name)
    return folder / file.name


def inventory(system):
    """Its files, users, groups, packages and the programs that run, a line for each."""
    skipped = [word for folder in CHANGING for word in ("-path", folder, "-prune", "-o")]
    # Of systemd's own files in /run, only those count that have a unit's name.
    skipped += ["-path", "/run/systemd/*", "!", "-name", "*memplan*", "-o"]
    listings = (
        ("find", "/", "-ignore_readdir_race", *skipped, "-print"),
        ("getent", "passwd"),
        ("getent", "group"),
        ("dpkg-query", "--show"),
        ("find", "/sys/fs/cgroup", "-name", "memplan*"),
        ("systemctl", "list-units", "--all", "--plain", "--no-legend", "memplan*"),
        ("sh", "-c", "readlink /proc/[0-9]*/exe | grep memplan || true"),
    )
    return {line for command in listings for line in system.run(*command).splitlines()}

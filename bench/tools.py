"""Finds the programs that the benchmarks need, and installs the peers under .bench/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.checks import Failed, require
from bench.processes import ROOT

HOME = ROOT / ".bench"
NTFY_PACKAGE = "ntfy=2.21.0"

_DEBIAN_PACKAGES = {"taskset": "util-linux", "nginx": "nginx", "wrk": "wrk", "redis-server": "redis-server"}


def program(name: str) -> str:
    require_programs([name])
    return str(_find(name))


def require_programs(names: list[str]) -> None:
    if missing := [name for name in names if not _find(name)]:
        packages = " ".join(_DEBIAN_PACKAGES[name] for name in missing)
        raise Failed(f"Cannot find {', '.join(missing)}. On Debian: apt-get install {packages}")


def py_spy() -> str:
    found = _find("py-spy")
    require(found, "Profiling needs py-spy: pip install -r bench/requirements.txt")
    return str(found)


def nginx_lua_modules() -> list[Path]:
    build = subprocess.run([program("nginx"), "-V"], capture_output=True, text=True).stderr
    folder = Path(build.partition("--modules-path=")[2].partition(" ")[0])
    modules = [folder / "ndk_http_module.so", folder / "ngx_http_lua_module.so"]
    require(
        all(module.exists() for module in modules),
        "nginx lacks its Lua module. On Debian: apt-get install libnginx-mod-http-lua",
    )
    return modules


def ntfy() -> str:
    installed = HOME / "ntfy" / "bin" / "ntfy"
    if found := shutil.which(installed) or _find("ntfy"):
        return found
    micromamba = _find("micromamba")
    require(micromamba, "Put the ntfy server on PATH, or micromamba to install it with; or pass --no-peers")
    _install("ntfy", [micromamba, "create", "-y", "-p", HOME / "ntfy", "-c", "conda-forge", NTFY_PACKAGE])
    return str(installed)


def peers_python() -> Path:
    """The interpreter of the peers' own environment, rebuilt whenever their pins change."""
    environment = HOME / "peers"
    python = environment / "bin" / "python"
    wanted = ROOT / "bench" / "peers" / "requirements.txt"
    installed = environment / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        _install("an environment for the peers", [sys.executable, "-m", "venv", "--clear", environment])
        _install("the peers' packages", [python, "-m", "pip", "install", "-r", wanted])
        shutil.copy(wanted, installed)
    return python


def _find(name: str) -> str | None:
    folders = [str(Path(sys.executable).parent), os.environ.get("PATH", ""), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders))


def _install(what: str, command: list[object]) -> None:
    print(f"Installing {what} under {HOME.name}/", file=sys.stderr)
    finished = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    require(finished.returncode == 0, f"Cannot install {what}:\n{finished.stderr[-2000:]}")

"""Which folder may import which, and what the wheel holds."""

import ast
import importlib.util
import shutil
import subprocess
import zipfile

from support.needs import ROOT, program

LAYERS = ["config", "model", "proxy.core", "proxy.live", "proxy.admin", "cli"]
FOLDERS = ("config", "model", "proxy", "cli")
SOURCES = sorted(path.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))


def imports(path):
    package = ".".join(("forecache", *path.parent.parts))
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield importlib.util.resolve_name("." * node.level + (node.module or ""), package)


def layer_of(module):
    return next(
        (rank for rank, name in enumerate(LAYERS) if f"{module}.".startswith(f"forecache.{name}.")), -1
    )


def test_a_folder_imports_only_those_below_it():
    for path in SOURCES:
        own = layer_of(".".join(("forecache", *path.parent.parts)))
        assert [module for module in imports(path) if layer_of(module) > own] == [], path


def test_the_core_has_no_event_loop_socket_or_clock():
    for path in SOURCES:
        if path.parts[:2] == ("proxy", "core"):
            assert {"asyncio", "socket", "time", "uvloop", "aiohttp"}.isdisjoint(imports(path)), path


def test_the_wheel_holds_every_source_file(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    shipped = (".py", ".toml", ".html", ".css", ".js")
    needed = [path for path in tmp_path.glob("*/**/*") if path.suffix in shipped]

    subprocess.run([program("uv"), "build", "--wheel", "--quiet"], cwd=tmp_path, check=True)

    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert {f"forecache/{path.relative_to(tmp_path)}" for path in needed} - set(wheel.namelist()) == set()

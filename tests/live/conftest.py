from pathlib import Path
from typing import Iterator

import pytest

from checks import Way
from harness.board import COMPILERS, Board, boot, compile_go, compile_program


@pytest.fixture(autouse=True)
def own_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture(params=["local", "batch", "thread"])
def way(request: pytest.FixtureRequest) -> Iterator[Way]:
    """Each way of stopping a process on this machine."""
    with Way(request.param) as chosen:
        yield chosen


@pytest.fixture(params=["local", "auto"])
def default_way(request: pytest.FixtureRequest) -> Iterator[Way]:
    with Way(request.param) as chosen:
        yield chosen


def boot_with_programs(arch: str, folder: Path, packages: tuple[str, ...] = ()) -> Iterator[Board]:
    compiler = COMPILERS[arch]
    flags = ("-mbranch-protection=standard",) if arch == "aarch64" else ()
    names = ("split", "threads", "handlers", "library_calls", "dozer", "sleepers", "periodic", "each_call", "control")
    files = [compile_program(name, folder / name, *flags, compiler=compiler) for name in names]
    if arch == "armhf":
        files.append(compile_program("split", folder / "split_arm", "-marm", compiler=compiler))
        files.append(compile_program("templates", folder / "templates", "-s", compiler=compiler.replace("gcc", "g++")))
        files.append(compile_go("collector", folder / "collector", "arm"))
    else:
        files.append(compile_program("split", folder / "split_32", "-static", compiler=COMPILERS["armhf"]))
    with boot(arch, files, packages) as running:
        yield running


@pytest.fixture(scope="module")
def armhf(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Board]:
    yield from boot_with_programs("armhf", tmp_path_factory.mktemp("armhf"), ("lua5.4",))


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Board]:
    yield from boot_with_programs("aarch64", tmp_path_factory.mktemp("aarch64"))

"""The packages, unpacked outside the checkout. scripts/fresh installs them on a minimal system."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

import pytest

from checks import share
from harness.processes import BUILD, built


def output_of(*command: object, **options: Any) -> str:
    return str(subprocess.check_output([str(word) for word in command], text=True, timeout=120, **options))


@pytest.fixture(scope="module")
def packages() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        output_of("cpack", "-B", folder, cwd=BUILD)
        output_of("dpkg-deb", "-x", next(folder.glob("*.deb")), folder / "deb")
        (folder / "tar").mkdir()
        output_of("tar", "-xf", next(folder.glob("*.tar.gz")), "--strip-components=1", "-C", folder / "tar")
        output_of("cmake", "--install", BUILD, "--prefix", folder / "prefix")
        shutil.copy(built("split"), folder)
        yield folder


@pytest.mark.parametrize("prefix", ["deb/usr", "tar", "prefix"])
def test_a_user_who_is_not_root_can_profile(packages: Path, prefix: str) -> None:
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    options = {"cwd": packages, "env": {"HOME": str(packages), "PATH": f"{packages / prefix}/bin"}, **user}
    assert share(json.loads(output_of("pmp", "run", "-n", 50, "-r", 500, "-f", "json", "--", "./split", **options)), "sixty") > 0
    assert "<script" in output_of("pmp", "report", "-f", "html", **options)
    assert (packages / prefix / "share/doc/pmp/docs/safety.md").exists()


@pytest.mark.parametrize("prefix", ["deb/usr", "tar", "prefix"])
def test_the_agents_and_their_licences_come_along(packages: Path, prefix: str) -> None:
    agents = {path.name.rpartition("-")[2] for path in (packages / prefix / "lib/pmp").iterdir()}
    assert agents == {"armhf", "aarch64", "x86_64", "i386", "mipsel", "mips"}
    assert len(list((packages / prefix / "share/doc/pmp/agent-licences").iterdir())) == 6
    options = ("--stop", "agent", "--sysroot", "/", "-n", 5, "-f", "json", "--", packages / "split")
    report = json.loads(output_of(packages / prefix / "bin/pmp", "remote", "| gdbserver --once --multi - 2>/dev/null", *options))
    assert report["samples"]["total"] == 5


@pytest.mark.parametrize("prefix", ["deb/usr", "tar"])
def test_the_stripped_program_names_the_demo_s_functions(packages: Path, prefix: str) -> None:
    assert ".symtab" not in output_of("readelf", "-S", packages / "deb/usr/bin/pmp")
    assert "undecided" in output_of(packages / prefix / "bin/pmp", "demo", "regression").partition("parse_frame")[2]


def test_the_tarball_loads_no_library_of_the_machine(packages: Path) -> None:
    trace = subprocess.run([packages / "tar/bin/pmp", "--version"], env={"LD_DEBUG": "libs"}, capture_output=True, text=True, check=True).stderr
    loaded = [line.split()[-1] for line in trace[trace.index("find library=libdw"):].splitlines() if "calling init:" in line]
    assert len(loaded) > 10 and all(Path(path).resolve().is_relative_to(packages / "tar") for path in loaded), loaded


def test_the_deb_depends_on_every_library(packages: Path) -> None:
    depends = {part.split()[0] for part in output_of("dpkg-deb", "-f", next(packages.glob("*.deb")), "Depends").split(",")}
    needed = [line.split()[1] for line in output_of("objdump", "-p", packages / "deb/usr/bin/pmp").splitlines() if "NEEDED" in line]
    assert "libdw.so.1" in needed
    for library in needed:
        assert depends & {line.partition(":")[0] for line in output_of("dpkg", "-S", f"*/{library}").splitlines()}, library


def test_the_manual_page(packages: Path) -> None:
    page = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", packages / "deb/usr/share/man/man1/pmp.1"], capture_output=True, text=True)
    assert page.stderr == "" and all(words in page.stdout for words in ("pmp remote", "--max-overhead N%", "EXIT STATUS"))


COMPLETIONS = {"at": "attach", "attach --max-ov": "--max-overhead", "report -f speed": "speedscope", "attach --mode w": "wall",
               "demo fix": "fixed-rate", "remote --arch aa": "aarch64"}


def test_bash_completes(packages: Path) -> None:
    script = packages / "deb/usr/share/bash-completion/completions/pmp"
    output_of("shellcheck", script)
    call = 'source "$0"; COMP_WORDS=(pmp "$@"); COMP_CWORD=$#; _pmp pmp "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
    assert {typed: output_of("bash", "-c", call, script, *typed.split()).strip() for typed in COMPLETIONS} == COMPLETIONS


def test_zsh_completes(packages: Path) -> None:
    driver = """
        zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "unsetopt beep; fpath+=($1); autoload compinit; compinit -u -D; pmp() { print -r -- \\"got:\\${@[-1]}:end\\" }"
        for typed in $@[2,-1]; do
            zpty -w shell "pmp $typed"$'\\t'
            zpty -r shell text '*got:[-a-z0-9]##:end'
            print -r -- ${${text##*got:}%:end}
        done"""
    folder = packages / "deb/usr/share/zsh/vendor-completions"
    assert output_of("zsh", "-f", "-o", "extendedglob", "-c", driver, "-", folder, *COMPLETIONS).split() == list(COMPLETIONS.values())

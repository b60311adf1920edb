"""Help, suggestions, and pmp.conf."""

import os
import re
from pathlib import Path

import pytest

from checks import assert_refused, share
from harness.processes import built, gdbserver, pmp, profile, workload


def test_each_command_has_examples_of_options_that_exist() -> None:
    commands = re.findall(r"^  ([a-z]+)[ ,]", pmp("--help").stdout.partition("Subcommands:")[2], re.MULTILINE)
    assert len(commands) == 12
    for command in commands:
        options, _, examples = pmp(command, "--help").stdout.partition("Examples:\n")
        own = [re.split(r"  | -- ", line.strip())[0] for line in examples.splitlines() if line.startswith(f"  pmp {command}")]
        assert own and all(option in options for line in own for option in re.findall(r" (--?[a-z-]+)", line))


@pytest.mark.parametrize("typed, meant", [("atach", "attach"), ("reprot", "report"), ("rem", "remote"), ("report --invertd", "--invert"),
                                          ("attach 1 --duraton=3", "--duration")])
def test_a_mistyped_word_gets_a_suggestion(typed: str, meant: str) -> None:
    assert_refused(f"did you mean '{meant}'?", *typed.split(), status=2)


def test_a_word_that_is_like_none_gets_none() -> None:
    assert "did you mean" not in pmp("frobnicate", status=2).stderr


@pytest.mark.parametrize("encoding, end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_project_s_settings_describe_its_board(encoding: str, end: str, tmp_path: Path) -> None:
    (tmp_path / "src").mkdir()
    (tmp_path / "my app").symlink_to(built("split"))
    with workload("split") as target, gdbserver(options=("--multi",)) as (address, _):
        lines = ["# The board.", f"address={address}", "", 'exe = "my app"  # Beside this file.', "\tsysroot = /", "name = another"]
        Path("pmp.conf").write_bytes(end.join(lines).encode(encoding))
        assert share(profile("remote", "--pid", target.pid, "-n", 20, cwd="src"), "main") == 1
        assert f"address, exe, sysroot from {tmp_path}/pmp.conf" in pmp("remote", "--pid", target.pid, "-n", 1).stderr
        assert "not" in pmp("remote", "--pid", target.pid, "--exe", built("threads"), status=1).stderr
    assert "pmp.conf" not in pmp("run", "-n", 5, "--", built("hotspot")).stderr


def test_only_the_user_s_settings_may_start_a_command(tmp_path: Path) -> None:
    (tmp_path / "config/pmp").mkdir(parents=True)
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    assert_refused("address is required", "remote", status=2, env=environment)
    with workload("split") as target:
        for path in ("config/pmp/pmp.conf", "pmp.conf"):
            Path(path).write_text(f"address = | gdbserver --attach - {target.pid}\nsysroot = /\n")
        assert_refused("pmp.conf:1: a project's file may not start a command", "remote", status=2, env=environment)
        Path("pmp.conf").unlink()
        assert profile("remote", "-n", 5, env=environment)["samples"]["total"] == 5


@pytest.mark.parametrize("line, words", [("adress = x:1", "did you mean 'address'?"), ("board:2345", "KEY = VALUE"), ("arch = z80", "not one of")])
def test_a_bad_setting_is_named_by_its_line(line: str, words: str) -> None:
    Path("pmp.conf").write_text(f"\n{line}\n")
    assert_refused("pmp.conf:2: ", "remote", "127.0.0.1:1", status=2)
    assert_refused(words, "remote", "127.0.0.1:1", status=2)

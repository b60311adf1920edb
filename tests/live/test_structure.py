"""What is particular to a CPU stays in src/arch."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def lines_with(pattern: str, folders: list[str], but: str = "") -> list[str]:
    """Lines of code that match, with their comments left out."""
    files = [file for folder in folders for file in sorted((ROOT / folder).rglob("*")) if file.suffix in (".cpp", ".h")]
    assert files
    return [f"{file.relative_to(ROOT)}:{number}: {line.strip()}"
            for file in files if not (but and file.is_relative_to(ROOT / but))
            for number, line in enumerate(file.read_text().splitlines(), 1) if re.search(pattern, line.partition("//")[0])]


def test_nothing_outside_arch_asks_which_cpu_it_is() -> None:
    cpus = re.findall(r"\bCPU\(([a-z]\w+)\)", (ROOT / "src/arch/cpus.h").read_text())
    assert "cortex_m" in cpus
    names = "|".join(cpus)
    questions = [
        rf"\b(arch|instruction_set)_({names})\b",
        rf'[=!]= *"({names.replace("_", ".")})"',
        r"arch\w*(\(\))?(\.|->)name *([=!]=|\.starts_with|\.ends_with)",
        r"\belf_machine *[=!]=|\bEM_[A-Z0-9_]+\b",
        r"\blink *[=!]= *kNoRegister",
        r'#include "arch/\w+/',
    ]
    assert lines_with("|".join(questions), ["src", "tools"], but="src/arch") == []


def test_the_hosts_signal_numbers_are_not_used_for_a_remote_target() -> None:
    folders = ["src/rsp/client", "src/capture/gdbserver", "src/capture/firmware"]
    assert lines_with(r'^[^"]*\b(SIG[A-Z]+|SI_[A-Z]+|WIF[A-Z]+|WTERMSIG|WSTOPSIG|WEXITSTATUS)\b', folders) == []

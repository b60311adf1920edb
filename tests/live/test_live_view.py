"""--live, in tmux."""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, Iterator

import pytest

from checks import Way, assert_refused, recorded
from harness.processes import PMP, built, is_free, wait_for, workload
from viewers import ODD_NAMES, ODD_THREAD, odd_program, output_of


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, socket: str) -> None:
        self.socket = socket
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 130, "-y", 40, "env PS1='prompt> ' LANG=C HISTFILE= bash --norc --noprofile")
        self.see("prompt>")

    def tmux(self, *words: object) -> str:
        return output_of("tmux", "-u", "-S", self.socket, *words)

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def wait(self, condition: Callable[[str], object], what: str) -> str:
        try:
            return wait_for(lambda: text if condition(text := self.screen()) else None, what)
        except TimeoutError as error:
            raise AssertionError(f"{error}:\n{self.screen()}") from None

    def see(self, pattern: str) -> str:
        return self.wait(lambda text: re.search(pattern, text, re.M), pattern)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def start(self, *arguments: object) -> None:
        Path("start").write_text(f"stty -g >before\n{shlex.join(str(word) for word in (PMP, *arguments))}\n"
                                 'status=$?\nstty -g >after\necho "ended with $status"\n')
        self.press("bash start", "Enter")

    def modes(self) -> str:
        return self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}").strip()

    def assert_restored(self, status: int = 0) -> str:
        text = self.see(f"ended with {status}")
        assert self.modes() == "0 1 0" and Path("before").read_text() == Path("after").read_text() and "q quit" not in text
        return text


@pytest.fixture
def terminal() -> Iterator[Terminal]:
    # Its socket needs a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        try:
            yield Terminal(folder + "/tmux")
        finally:
            subprocess.run(["tmux", "-S", folder + "/tmux", "kill-server"], check=False)


def samples_on(text: str) -> int:
    found = re.search(r"samples ([\d,]+) in", text)
    return int(found[1].replace(",", "")) if found else -1


def names_on(text: str) -> list[str]:
    return re.findall(r"^ +[\d.]+% +[\d.]+ – +[\d.]+ *~? +[\d.]+%  [█░ ]+(\S+)", text, re.M)


def test_local_and_remote(terminal: Terminal, default_way: Way) -> None:
    with workload("split") as target:
        terminal.start(*default_way.to(target.pid), "--live", "-r", 200, "-o", "run.pmp")
        text = terminal.wait(lambda text: samples_on(text) > 200 and names_on(text)[:1] == ["sixty"] and "q quit" in text, "a ranking")
        assert terminal.modes() == "1 0 1" and "of 200 Hz asked" in text
        # Where gdbserver's replies arrive in bunches, only the mean of the holds is known.
        assert re.search(r"held [\d.]+ [µm]?s " + ("(median|on average)" if default_way.address else "median"), text)
        assert f"split ({target.pid})" in text and ("(estimated)" in text) == (default_way.name != "local")
        terminal.press("q")
        assert "complete" in terminal.assert_restored() and recorded("run.pmp")["samples"]["total"] >= samples_on(text)
        wait_for(lambda: is_free(target.pid), "the target to be let go")


def test_keys_and_resizing(terminal: Terminal) -> None:
    with workload("threads") as target:
        terminal.start("attach", target.pid, "--live", "-r", 300, "-o", "run.pmp")
        terminal.wait(lambda text: samples_on(text) > 100 and set(names_on(text)[:2]) == {"work_first", "work_second"}, "both threads")
        terminal.press("s", "s")
        terminal.wait(lambda text: "sort: name" in text and len(names_on(text)) > 3 and names_on(text) == sorted(names_on(text)), "sorted names")
        terminal.press("/", "rk_FIq", "BSpace", "Enter")
        terminal.wait(lambda text: names_on(text) == ["work_first"] and "q quit" in text, "the filter")
        terminal.press("/", "Enter", "t")
        terminal.wait(lambda text: "function in " in text and len({"work_first", "work_second"} & set(names_on(text))) < 2, "one thread")
        terminal.press("Escape")
        terminal.wait(lambda text: "function in " not in text, "all threads")
        terminal.press("b")
        terminal.wait(lambda text: any(name.startswith("threads.c:") for name in names_on(text)), "lines")

        for width, height in ((60, 12), (3, 2), (150, 50)):
            terminal.tmux("resize-window", "-x", width, "-y", height)
            if width > 3:
                terminal.wait(lambda text: text.splitlines()[height - 1].startswith(" q quit") and len(text.splitlines()[0]) >= width - 1
                              and text.splitlines()[0].rstrip().endswith("sampling"), "the new size")

        terminal.press("p")
        terminal.see("paused *$")
        # A sample that was under way at the first reset can't outlast them all.
        before = samples_on(terminal.screen())
        terminal.wait(lambda text: "no samples yet" in text or terminal.press("r"), "an empty view")
        terminal.press("p")
        terminal.wait(lambda text: "paused" not in text and samples_on(text) > 0, "new samples")
        terminal.press("C-c")
        terminal.assert_restored()
        assert recorded("run.pmp")["samples"]["total"] > before


def test_own_code_comes_first_until_o_is_pressed(terminal: Terminal) -> None:
    terminal.start("run", "--live", "-r", 300, "--", built("inventory"), 1000000)
    terminal.wait(lambda text: samples_on(text) > 200 and re.search(r"parse_orders +inventory.cpp:\d+ +std::", text), "own code")
    terminal.press("o")
    terminal.wait(lambda text: any(name.startswith("std::") for name in names_on(text)[:10]), "library code")
    terminal.press("q")
    terminal.assert_restored()


def test_scrolling(terminal: Terminal, tmp_path: Path) -> None:
    # Every sample has all of these on its stack, so the rows never change.
    steps = [f"step_{number:02}" for number in range(40)]
    lines = ["volatile int count;", "void step_39(void) { for (;;) count++; }"]
    lines += [f"void {steps[i]}(void) {{ {steps[i + 1]}(); count++; }}" for i in reversed(range(39))]
    (tmp_path / "chain.c").write_text("\n".join([*lines, "int main(void) { step_00(); }\n"]))
    output_of("gcc", "-O0", tmp_path / "chain.c", "-o", tmp_path / "chain")
    terminal.tmux("resize-window", "-x", 100, "-y", 24)
    terminal.start("run", "--live", "--sort", "name", "--include", "step_*", "--", tmp_path / "chain")
    terminal.see("q quit")
    terminal.press("/", "step_", "Enter")
    page = 15  # What the head, the one thread and the keys leave of the window.
    last = len(steps) - page
    terminal.wait(lambda text: names_on(text) == steps[:page], "the first rows")

    # Presses beyond either end must not be remembered.
    for keys, first in (("Down Down", 2), ("Up", 1), ("NPage", page + 1), ("NPage", last), ("Down NPage Up", last - 1),
                        ("PPage", last - 1 - page), ("PPage Up Down", 1), ("Home", 0)):
        terminal.press(*keys.split())
        terminal.wait(lambda text: names_on(text) == steps[first:first + page], f"row {first} on top after {keys}")
    terminal.press("NPage", "NPage")
    terminal.see("step_39")
    terminal.tmux("resize-window", "-x", 100, "-y", 60)
    terminal.wait(lambda text: names_on(text) == steps, "all rows in a larger window")
    terminal.press("q")
    terminal.assert_restored()


def test_suspending_gives_the_terminal_back(terminal: Terminal) -> None:
    with workload("split") as target:
        terminal.press(f"{PMP} attach {target.pid} --live", "Enter")
        terminal.see("sixty")
        terminal.press("C-z")
        terminal.see("Stopped")
        assert terminal.modes() == "0 1 0" and is_free(target.pid)
        terminal.press("fg", "Enter")
        terminal.wait(lambda text: "q quit" in text and "sixty" in text, "the view")
        terminal.press("q")
        terminal.see("^stacks ")


def test_a_started_program_has_its_output_shown_afterwards(terminal: Terminal) -> None:
    terminal.start("run", "--live", "--subprocesses", "--", "sh", "-c", "cat; echo to-out; echo to-err >&2; touch wrote; until [ -e go ]; do :; done; exit 5")
    text = terminal.wait(lambda text: Path("wrote").exists() and samples_on(text) > 20, "the view")
    assert "to-out" not in text
    Path("go").touch()
    terminal.assert_restored(5)
    assert "to-out\nto-err\n" in terminal.tmux("capture-pane", "-p", "-S", "-")


def test_odd_names_stay_text(terminal: Terminal, tmp_path: Path) -> None:
    with workload(odd_program(tmp_path)) as target:
        terminal.start("attach", target.pid, "--live", "--threads", "-r", 500, "-l", 0)
        terminal.wait(lambda text: all(name in text for name in (*ODD_NAMES.values(), ODD_THREAD)), "the names")
        terminal.press("q")
        terminal.assert_restored()
    text = terminal.tmux("capture-pane", "-p", "-S", "-")
    assert ODD_THREAD in text and all(name in text for name in ODD_NAMES.values())
    assert terminal.tmux("display-message", "-p", "#{pane_title}") != "owned\n"


def test_it_needs_a_terminal() -> None:
    assert_refused("needs a terminal", "run", "--live", "--", built("split"), status=2)

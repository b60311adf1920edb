"""The unwinder at every instruction, on each CPU."""

from pathlib import Path

import pytest

from bench.unwinding import BUILDS, single_step


@pytest.mark.parametrize("build", BUILDS)
def test_stacks_equal_a_shadow_call_stack(build: str, tmp_path: Path) -> None:
    # MIPS takes more instructions to get as far.
    steps = 60_000 if build == "mips" else 40_000
    counts = single_step(build, tmp_path, steps)
    assert counts["steps"] == steps and counts["places"] > 3000
    assert counts["right_with"] >= 0.999 * counts["steps"] and counts["right_without"] >= 0.98 * counts["steps"]

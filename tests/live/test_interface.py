"""Nothing that a release has offered goes away or changes its type. Additions pass."""

from harness.processes import PROJECT
from interface import observe


def test_all_that_was_released_is_still_there() -> None:
    pinned = {line for path in (PROJECT / "tests/interface").glob("*.txt") for line in path.read_text().splitlines()}
    assert pinned, "tests/interface has no list"
    missing = sorted(pinned - observe())
    assert not missing, "gone or changed:\n" + "\n".join(missing)

from tests.release.surface import FROZEN, surface


def test_nothing_that_was_released_is_gone_or_changed():
    assert sorted(set(FROZEN.read_text().splitlines()) - set(surface())) == []


def test_nothing_becomes_public_unnoticed():
    """To add a name for good, run `python -m tests.release.surface`."""
    assert sorted(set(surface()) - set(FROZEN.read_text().splitlines())) == []

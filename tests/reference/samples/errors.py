"""For the vendors whose recorded errors share one file."""

from service import Json, Upgrade, vendor_error


def assert_outcome(upgrade: Upgrade, outcome: str, words: tuple[int, str | None, str]) -> None:
    """`outcome` is `vendor_refused`, or the code of a wait."""
    if outcome == "vendor_refused":
        ended = upgrade.ends("failed")
        assert (ended["error"]["code"], vendor_error(ended)) == (outcome, words)
    else:
        assert words[2].rstrip(".") in upgrade.waits(outcome)["message"]


def pick(errors: list[Json], status: int, word: str) -> Json:
    [error] = [it for it in errors if it["http_status"] == status and word in str(it["body"])]
    return error


def assert_all_picked(errors: list[Json], cases: list[tuple[int, str, str]]) -> None:
    picked = [pick(errors, status, word) for status, word, _ in cases]
    assert [error for error in errors if error not in picked] == []

"""A sample that no test reads is a failure."""

from pathlib import Path

import pytest

from sheets import WITH_A_SPEC, Sheets
from vendors import VENDORS


def is_partial(request: pytest.FixtureRequest) -> bool:
    option = request.config.option
    collected = {item.path for item in request.session.items}
    return bool(
        set(Path(__file__).parent.glob("test_*.py")) - collected
        or option.keyword
        or option.deselect
        or any("::" in argument for argument in request.config.args)
    )


def test_every_vendor_with_a_sheet_is_tested(sheets: Sheets) -> None:
    assert {it.parent.name for it in sheets.folder.glob("*/samples")} == set(VENDORS)
    assert {it.parent.name for it in sheets.folder.glob("*/spec.json")} == set(WITH_A_SPEC)


@pytest.mark.parametrize("vendor", VENDORS)
def test_every_sample_is_used(sheets: Sheets, vendor: str, request: pytest.FixtureRequest) -> None:
    if is_partial(request):
        pytest.skip("only some of the sample tests were selected")
    samples = sheets.samples(vendor)
    assert samples
    assert sorted(path.name for path in samples - sheets.used) == []

import re
from collections.abc import Iterable


def numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def in_order(versions: Iterable[str]) -> list[str]:
    return sorted(versions, key=numbers)

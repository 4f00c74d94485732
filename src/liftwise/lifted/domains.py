"""Domains are integers, laid out so that the commonest questions about them need no table.

A domain that shattering made has a known size, and is not negative. One that a rule made, by
splitting another or as a parameter of a recurrence, is negative: it may have any size, even
zero. The low bits say how many objects have been taken out of it.
"""

_TAKEN_BITS = 7


def numbered(number: int, is_known: bool) -> int:
    return (number if is_known else ~number) << _TAKEN_BITS


def is_known(domain: int) -> bool:
    return domain >= 0


def without_one(domain: int) -> int:
    return domain + 1


def whole(domain: int) -> int:
    """The domain with nothing taken out."""
    return domain >> _TAKEN_BITS << _TAKEN_BITS


def taken(domain: int) -> int:
    return domain - whole(domain)


def nested(domains: tuple[int, ...]) -> tuple[int, ...]:
    """What each of several distinct objects ranges over, given those before it."""
    return tuple(
        domain + domains[:position].count(domain) for position, domain in enumerate(domains)
    )


def unknown_sizes(*domains: int) -> frozenset[int]:
    return frozenset(whole(domain) for domain in domains if not is_known(domain))

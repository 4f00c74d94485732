"""An upper bound on the number of arithmetic steps, as a function of the sizes."""

from collections import Counter
from math import prod

from liftwise.lifted.circuit import (
    Call,
    CellSum,
    Node,
    OrderedSum,
    OverCells,
    QuotaSum,
    RowSum,
    Select,
)
from liftwise.lifted.domains import whole
from liftwise.lifted.translation.sorts import base_type
from liftwise.lifted.vocabulary import Vocabulary


def cost(root: Node, vocabulary: Vocabulary) -> str:
    """Each node is evaluated once for each value of the sizes that it depends on."""

    def type_of(domain: int) -> str:
        return base_type(vocabulary.domains[whole(domain)].type)

    nodes = reachable(root)
    monomials = []
    for node in nodes:
        degrees = Counter(map(type_of, node.sizes))
        for domain, degree in _own_degrees(node).items():
            degrees[type_of(domain)] += degree * (not vocabulary.is_single(domain))
        monomials.append(+degrees)
    leading = [m for m in monomials if m and not any(m < other for other in monomials)]
    terms = {
        " * ".join(f"|{t}|" + f"^{d}" * (d > 1) for t, d in sorted(m.items())) for m in leading
    }
    text = f"O({' + '.join(sorted(terms)) or '1'}) arithmetic steps at most"
    if any(isinstance(node, Select) for node in nodes):
        text += ", on polynomials as long as the bounds"
    if terms and any(isinstance(node, CellSum) and not node.markers for node in nodes):
        text += "; without --exact, a cell sum visits only its peaks"
    return text


def reachable(root: Node) -> list[Node]:
    nodes, seen = [root], {root}
    for node in nodes:
        body = [node.recurrence.body] if isinstance(node, Call) else []
        fresh = [child for child in (*node.children, *filter(None, body)) if child not in seen]
        seen.update(fresh)
        nodes += dict.fromkeys(fresh)
    return nodes


def _own_degrees(node: Node) -> Counter[int]:
    """By domain, how many counts one evaluation runs over."""
    if not isinstance(node, OverCells):
        return Counter()
    domains = [cell.domain for cell in node.cells]
    if isinstance(node, QuotaSum | OrderedSum):
        states: Counter[int] = Counter()
        for cell in node.cells:
            states[cell.domain] += prod(
                1 + ((least or 0) if most is None else most) for least, most in cell.quotas
            )
        return states
    if isinstance(node, CellSum | RowSum) and not any(cell.charges for cell in node.cells):
        domains = list(dict(zip(node.kinds.of_cell, domains, strict=True)).values())
    return Counter(domains) - Counter(set(domains))

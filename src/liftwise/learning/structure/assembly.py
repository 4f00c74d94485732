"""Small structures to start from, and their union."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress

import numpy as np

from liftwise.learning.structure.census import Census
from liftwise.learning.structure.features import Feature, Layout, Structure, unit_feature
from liftwise.learning.structure.fitting import Fitted
from liftwise.lifted.theory import connected_parts


def independent(layouts: Mapping[str, Layout], roles: Mapping[str, str], census: Census) -> Fitted:
    """With one rate for each predicate, and no score yet."""
    units = tuple(unit_feature(name, census.types[name], lay) for name, lay in layouts.items())
    weights = []
    for name in layouts:
        total = np.prod([census.sizes[kind].astype(float) for kind in census.types[name]], 0).sum()
        true = len(census.atoms[name])
        weights.append(
            np.log((true + 0.5) / (total - true + 0.5)) * (name not in census.functional)
        )
    return Fitted(Structure(layouts, roles, units), np.array(weights), -np.inf)


def united(base: Fitted, parts: Sequence[Fitted]) -> Fitted:
    """The parts share only predicates of the base, whose weights take up all their changes."""
    layouts, roles = dict(base.structure.layouts), dict(base.structure.roles)
    before = dict(zip(base.structure.features, base.weights.tolist(), strict=True))
    weights = dict(before)
    units = dict.fromkeys(base.structure.features[: len(layouts)])
    for structure, own, _ in parts:
        layouts.update(structure.layouts)
        roles.update(structure.roles)
        units.update(dict.fromkeys(structure.features[: len(structure.layouts)]))
        for feature, weight in zip(structure.features, own.tolist(), strict=True):
            weights[feature] = weights.get(feature, 0) + weight - before.get(feature, 0)
    features = tuple({**units, **weights})
    ordered = np.array([weights[feature] for feature in features])
    return Fitted(Structure(layouts, roles, features), ordered, -np.inf)


def separated(fitted: Fitted, census: Census) -> list[Fitted]:
    """Groups of predicates that no feature joins, nor could come to join."""
    structure, names = fitted.structure, list(fitted.structure.layouts)
    kinds = list(census.sizes)
    keys = {name: {len(kinds) + number} for number, name in enumerate(names)}
    for name, (order, is_split) in structure.layouts.items():
        types = census.types[name]
        seen = [types[i] for i in order[: 1 + is_split]] if order else types
        keys[name].update(map(kinds.index, seen))
    return [
        _restricted(fitted, {names[number] for number in part})
        for part in connected_parts(list(keys.values()))
    ]


def _restricted(fitted: Fitted, names: set[str]) -> Fitted:
    layouts, roles, features = fitted.structure
    is_inside = [feature.predicates <= names for feature in features]
    structure = Structure(
        {name: layout for name, layout in layouts.items() if name in names},
        {kind: role for kind, role in roles.items() if role in names},
        tuple(compress(features, is_inside)),
    )
    return Fitted(structure, fitted.weights[is_inside], -np.inf)


def filtered(fitted: Fitted, test: Callable[[Feature], bool]) -> Fitted:
    """With the one-atom formulas, and the other features that pass."""
    layouts, _, features = fitted.structure
    is_kept = [number < len(layouts) or test(one) for number, one in enumerate(features)]
    structure = fitted.structure._replace(features=tuple(compress(features, is_kept)))
    return Fitted(structure, fitted.weights[np.array(is_kept, bool)], -np.inf)

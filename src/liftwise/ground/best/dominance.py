"""Fix each atom that has a value which is no worse than the other, whatever the rest do."""

from dataclasses import replace

import numpy as np

from liftwise.ground.network import Network


def with_dominant_values(network: Network) -> Network | None:
    """The network with the other values forbidden, or None if that would change little."""
    count, inputs, readers = len(network), network.inputs, network.readers
    gains = network.gains
    is_flat = network.is_conjunction
    is_flat[inputs >> 1] = False
    # Making a literal true may complete the conjunctions that it is in, and does if it is alone.
    at_stake, is_alone = gains[readers], np.diff(network.starts)[readers] == 1
    if_made = np.where(
        is_flat[readers], np.minimum(at_stake, np.where(is_alone, 1e300, 0)), -np.inf
    )
    if_unmade = np.minimum(-at_stake, np.where(is_alone, 1e300, 0))
    if_unmade[~is_flat[readers]] = -np.inf
    worst = np.bincount(inputs, if_made, 2 * count) + np.bincount(inputs ^ 1, if_unmade, 2 * count)
    atoms = np.arange(1, network.first_gate)
    for rule in network.lazy:
        atoms = np.setdiff1d(atoms, rule.nodes())
    falses = worst[2 * atoms + 1] - gains[atoms] >= 0
    trues = (worst[2 * atoms] + gains[atoms] >= 0) & ~falses
    if 100 * np.count_nonzero(falses | trues) <= network.first_gate:
        return None
    logs = network.logs.copy()
    logs[2 * atoms[falses]] = logs[2 * atoms[trues] + 1] = -np.inf
    return replace(network, logs=logs)

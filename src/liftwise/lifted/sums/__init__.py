"""Ways to evaluate a cell sum. `choice` picks the cheapest for the sizes at hand.

With k[i] objects in cell i, own weights w and pair weights r, a term of the sum is

    multinomial(k) * prod w[i]^k[i] * prod r[i][i]^C(k[i], 2) * prod_{i<j} r[i][j]^(k[i] k[j])
"""

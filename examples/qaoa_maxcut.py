"""Cut the Petersen graph by QAOA: tune the angles, then sample the state and keep the best cut."""

import numpy as np

from blocks import apply, maxcut, qaoa, sample, vqe, zero_state

NODES = 10
edges = [edge for i in range(5) for edge in [(i, (i + 1) % 5), (i, i + 5), (i + 5, (i + 2) % 5 + 5)]]
cost = maxcut(NODES, edges)  # minus the size of the cut


def ansatz(x):
    gammas, betas = x.reshape(2, -1)
    return qaoa(cost, gammas, betas)


def cut_size(bits):
    return sum((bits >> a ^ bits >> b) & 1 for a, b in edges)


for layers in 1, 3:
    ramp = (np.arange(layers) + 0.5) / layers  # as an anneal: the cost comes in while the mixer fades
    result = vqe(cost, ansatz, np.concatenate([ramp, ramp - 1]) * 0.7)
    print(f"mean cut at depth {layers}: {-result.energy:.6f}")

best = max(sample(apply(zero_state(NODES), ansatz(result.parameters)), 100, seed=0), key=cut_size)
print(f"best of 100 samples: {cut_size(best)} of {len(edges)} edges")
print("one side:", *(node for node in range(NODES) if best >> node & 1))

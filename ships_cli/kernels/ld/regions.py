"""The dynamic programme that splits a chromosome where the least r² crosses the boundaries.

A position is a boundary: position j lies between SNPs j - 1 and j. Region [i, j) is charged for
the pairs that leave it to the right, so each separated pair is paid once. That charge can only
fall as i grows. A start is therefore useless once a later one is as cheap to reach, and the
starts worth trying are the few in a sliding-minimum queue, one queue for each region count.
"""

import numpy as np

from ships_cli.kernels.jit import helper, kernel


@helper
def _add_snp(row: np.ndarray, floor: float, before: np.ndarray, after: np.ndarray) -> float:
    """Entry l of either array sums the pairs that span both its position and the one l further."""
    tail = 0.0
    for lag in range(len(row) - 1, -1, -1):
        tail += row[lag] if row[lag] >= floor else 0.0
        after[lag] = before[lag + 1] + tail
    return tail


@kernel
def advance_splits(
    rows: np.ndarray,
    first: int,
    floor: float,
    min_size: int,
    max_size: int,
    counts: np.ndarray,
    spanning: np.ndarray,
    paid: np.ndarray,
    crossing: np.ndarray,
    linkage: np.ndarray,
    recent_cost: np.ndarray,
    recent_link: np.ndarray,
    queue_start: np.ndarray,
    queue_cost: np.ndarray,
    queue_link: np.ndarray,
    layers: np.ndarray,
    links: np.ndarray,
    earlier_links: int,
) -> int:
    """Extend the best splits over the band `rows` of SNPs first, first + 1, ...

    `counts[j]` bounds the useful numbers of regions left of position j. `spanning` and `recent_*`
    are rings over positions, `queue_*` rings of a power-of-two length. `layers[k]` holds queue
    k's head and tail, and its latest start and link. A link is (start of the last region, link of
    the split before it); one is written only when the start changes. Returns how many were.
    Also fills in the r² `crossing` each position, and each SNP's `linkage` to those after it.
    """
    width = rows.shape[1]
    mask = queue_start.shape[1] - 1
    written = 0
    for row in range(len(rows)):
        end = first + row + 1
        here = spanning[end % len(spanning)]
        linkage[end - 1] = _add_snp(rows[row], floor, spanning[(end - 1) % len(spanning)], here)
        crossing[end] = here[0]

        newest, slot = end - min_size, end % min_size
        if newest < 0:
            continue
        for k in range(counts[newest, 0] + 1, min(counts[newest, 1] + 2, len(layers))):
            cost = recent_cost[slot, k - 1]
            head, tail = layers[k, 0], layers[k, 1]
            while tail > head and queue_cost[k, (tail - 1) & mask] >= cost:
                tail -= 1
            queue_start[k, tail & mask] = newest
            queue_cost[k, tail & mask] = cost
            queue_link[k, tail & mask] = recent_link[slot, k - 1]
            layers[k, 1] = tail + 1
            if tail - head == mask:  # full, so its oldest start is out of reach
                layers[k, 0] = head + 1

        # Pairs that jump over the last region were charged to an earlier one.
        for size in range(min_size, min(width, max_size + 1, end + 1)):
            paid[size] = spanning[(end - size) % len(spanning), size]
        most_paid = paid[min(min_size, width)]
        for k in range(counts[end, 0], counts[end, 1] + 1):
            head, tail = layers[k, 0], layers[k, 1]
            while head < tail and queue_start[k, head & mask] < end - max_size:
                head += 1
            layers[k, 0] = head
            best, chosen = np.inf, -1
            for entry in range(head, tail):
                cost = queue_cost[k, entry & mask]
                if cost - most_paid >= best:
                    break
                cost -= paid[min(end - queue_start[k, entry & mask], width)]
                if cost < best:
                    best, chosen = cost, entry & mask
            if chosen >= 0 and queue_start[k, chosen] != layers[k, 2]:
                layers[k, 2] = links[written, 0] = queue_start[k, chosen]
                links[written, 1] = queue_link[k, chosen]
                layers[k, 3] = earlier_links + written
                written += 1
            recent_cost[slot, k] = best + here[0]
            recent_link[slot, k] = layers[k, 3]
    return written

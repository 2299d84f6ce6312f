"""Two-bit genotypes for regression, and their standardised floats.

A row of n calls takes q = ceil(n / 4) bytes. Byte i holds samples i, q + i, 2q + i and 3q + i, so
each quarter unpacks as one contiguous, vectorised run. Code 3 is a missing call.
"""

import numpy as np

from ships_cli.kernels.jit import kernel


@kernel
def pack_dosages(calls: np.ndarray, packed: np.ndarray, moments: np.ndarray) -> None:
    """Fill the zeroed `packed`, and each row of `moments` with the mean and 1 / sd (0 if constant).

    The sd is that of the row with its missing calls set to the mean.
    """
    n, quarter = calls.shape[1], packed.shape[1]
    for row in range(calls.shape[0]):
        target = packed[row]
        called = ones = twos = 0
        for part in range(4):
            source = calls[row, min(part * quarter, n) : min((part + 1) * quarter, n)]
            for i in range(len(source)):
                code = np.uint8(3) if source[i] < 0 else np.uint8(source[i])
                target[i] |= np.uint8(code << (2 * part))
                called += code != 3
                ones += code == 1
                twos += code == 2
        total = ones + 2 * twos
        spread = called * (ones + 4 * twos) - total * total
        moments[row, 0] = total / max(called, 1)
        moments[row, 1] = np.sqrt(called * n / spread) if spread > 0 else 0.0


@kernel
def unpack_dosages(
    packed: np.ndarray, moments: np.ndarray, sample_scale: np.ndarray, out: np.ndarray
) -> None:
    """out = standardised call x `sample_scale`, all float32; 0 where missing."""
    n, quarter = out.shape[1], packed.shape[1]
    for row in range(out.shape[0]):
        source, mean, scale = packed[row], moments[row, 0], moments[row, 1]
        for part in range(4):
            start, stop = min(part * quarter, n), min((part + 1) * quarter, n)
            target, factor = out[row, start:stop], sample_scale[start:stop]
            for i in range(len(target)):
                code = np.int32((source[i] >> (2 * part)) & 3)
                value = (np.float32(code) - mean) * scale * factor[i]
                target[i] = value if code != 3 else np.float32(0)

"""Annotated functions against NumPy, on their parts and through their twins on whole tensors."""

import numpy as np
from world import COLUMN, RANK, ROW, ROWS, SIZE, bounds, integers, same, share


def block(array):
    return share(share(array, 0, ROWS, ROW), 1, 2, COLUMN)


def check_matmul_in_blocks(module):
    for m, k, n in [(23, 31, 17), (1, 1, 1)]:
        a, b = integers(m, k, dtype=np.float32), integers(k, n, seed=1, dtype=np.float32)
        same(module["blocks"](block(a), block(b)), block(a @ b))
        same(module["blocks.whole"](a, b), a @ b)


def check_resharding(module):
    for shape in [(7, 9), (1, 2), (0, 3)]:
        x = integers(*shape)
        crossed, with_halos, doubled = module["reshard"](share(x, me=COLUMN * ROWS + ROW))
        same(crossed, share(share(x, 0, 2, COLUMN), 1, ROWS, ROW))
        start, end = bounds(shape[1])
        same(with_halos, np.pad(x, [(0, 0), (1, 3)])[:, start : end + 4])
        same(doubled, 2 * x)


def check_reductions_over_a_split_loop(module):
    x, start = integers(7, 40) | 33, integers(40, seed=1) - 200
    total, bits, peak, place = module["fold_rows"](share(x), start)
    with_start = np.vstack([x, start])
    same(total, start + np.arange(7) @ x)
    same(bits, np.bitwise_and.reduce(with_start))
    same(peak, with_start.view(np.uint32).max(0).view(np.int32))
    same(place, x.argmax(0))


def check_a_stencil_in_a_loop(module):
    states = [integers(11)]
    for _ in range(3):
        x = states[-1].copy()
        x[1:-1] = x[:-2] + x[2:]
        states.append(x)
    same(module["smooth"](share(states[0]), 3), share(states[3]))
    same(module["calls_smooth"](states[0]), states[1])


def check_a_padded_convolution(module):
    image, weights = integers(9, 6, dtype=np.float32), integers(3, 3, seed=1, dtype=np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1), (3, 3))
    expected = 1 + np.einsum("ijkl,kl->ij", windows, weights)
    same(module["convolve"](block(image), weights), expected)
    same(module["convolve.whole"](image, weights), expected)


def check_a_static_grid(module):
    assert [str(part) for part in module["on_four"].arguments] == [
        "tensor<2x6xf32>",
        "tensor<?xf32>",
    ]
    if SIZE != 4:
        return
    x, y = integers(8, 6, dtype=np.float32) / 50, integers(5, dtype=np.float32)
    offsets = [0, 3, 3, 4, 5]
    shares, joined = module["on_four"](share(x), y[offsets[RANK] : offsets[RANK + 1]])
    powers = np.exp(x.reshape(16, 3).astype(np.float64))
    np.testing.assert_allclose(shares, share(powers / powers.sum(1, keepdims=True)), rtol=1e-6)
    same(joined, np.concatenate([-y, x[:, 0]]))

"""What the TOSA 1.0 specification says that ops compute, in NumPy. Integers are exact."""

import itertools

import numpy as np


def is_integer(array):
    return array.dtype.kind in "iu"


def wide(array):
    return array.astype(np.int64 if is_integer(array) else np.float64)


def saturate(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def apply_scale(value, multiplier, shift, double_round=False):
    value, multiplier, shift = (np.asarray(x).astype(object) for x in (value, multiplier, shift))
    rounding = 2 ** (shift - 1)
    if double_round:
        rounding = rounding + np.where(shift > 31, np.where(value >= 0, 2**30, -(2**30)), 0)
    return np.asarray((value * multiplier + rounding) >> shift).astype(np.int64)


def rescale(x, multiplier, shift, input_zero, output_zero, dtype, double_round):
    scaled = apply_scale(wide(x) - input_zero, multiplier, shift, double_round)
    return saturate(scaled + output_zero, dtype)


def table(x, entries):
    if x.dtype == np.int8:
        return entries[wide(x) + 128]
    index, fraction = (wide(x) + 32768) >> 7, wide(x) & 127
    base, following = wide(entries)[index], wide(entries)[index + 1]
    return ((base << 7) + (following - base) * fraction).astype(np.int32)


def cast(x, dtype):
    if dtype is np.bool_:
        return x != 0
    if np.dtype(dtype).kind in "iu" and x.dtype.kind not in "iub":
        limits = np.iinfo(dtype)
        rounded = np.clip(np.rint(wide(x)), -(2.0**70), 2.0**70)
        clamp = np.vectorize(lambda v: min(max(int(v), limits.min), limits.max), [dtype])
        return clamp(rounded)
    return x.astype(dtype)


def shift_right(x, amount, rounds):
    result = wide(x) >> amount
    if rounds:
        result += (amount > 0) & (wide(x) >> np.maximum(amount - 1, 0)) & 1
    return result.astype(x.dtype)


def argmax(x, axis, ignores_nan):
    if ignores_nan:
        # A NaN loses even to -inf.
        keys = np.where(np.isnan(x), -np.inf, np.maximum(wide(x), -1e300))
        return keys.argmax(axis).astype(np.int32)
    return x.argmax(axis).astype(np.int32)


def windows(x, kernel, pad, stride, dilation, border):
    """For each position in the kernel, the elements of NHWC or NDHWC `x` that meet it."""
    x = np.pad(x, [(0, 0), *zip(pad[::2], pad[1::2], strict=True), (0, 0)], constant_values=border)
    for tap in itertools.product(*map(range, kernel)):
        rows = zip(tap, kernel, x.shape[1:-1], stride, dilation, strict=True)
        slices = [slice(t * d, n - (k - 1 - t) * d, s) for t, k, n, s, d in rows]
        yield tap, x[(slice(None), *slices)]


def conv(x, w, bias, zeros, pad, stride, dilation):
    x, w = wide(x) - zeros[0], wide(w) - zeros[1]
    taps = windows(x, w.shape[1:-1], pad, stride, dilation, 0)
    return sum(part @ w[(slice(None), *tap)].T for tap, part in taps) + wide(bias)


def depthwise_conv(x, w, bias, zeros, pad, stride, dilation):
    x, w = wide(x) - zeros[0], wide(w) - zeros[1]
    taps = windows(x, w.shape[:2], pad, stride, dilation, 0)
    sums = sum(part[..., None] * w[tap] for tap, part in taps)
    return sums.reshape(*sums.shape[:3], -1) + wide(bias)


def transpose_conv(x, w, bias, zeros, pad, stride):
    x, w = wide(x) - zeros[0], wide(w) - zeros[1]
    height = (x.shape[1] - 1) * stride[0] + pad[0] + pad[1] + w.shape[1]
    width = (x.shape[2] - 1) * stride[1] + pad[2] + pad[3] + w.shape[2]
    result = np.zeros((len(x), height, width, len(w)), x.dtype)
    for iy, ix, ky, kx in np.ndindex(*x.shape[1:3], *w.shape[1:3]):
        oy, ox = iy * stride[0] + pad[0] + ky, ix * stride[1] + pad[2] + kx
        if 0 <= oy < height and 0 <= ox < width:
            result[:, oy, ox] += x[:, iy, ix] @ w[:, ky, kx].T
    return result + wide(bias)


def max_pool(x, kernel, pad, stride, ignores_nan):
    border = np.nan if ignores_nan else -np.inf
    parts = [part for _, part in windows(x.astype(float), kernel, pad, stride, (1, 1), border)]
    return (np.fmax if ignores_nan else np.maximum).reduce(parts).astype(x.dtype)


def avg_pool(x, zeros, kernel, pad, stride):
    def total(values):
        return sum(part for _, part in windows(values, kernel, pad, stride, (1, 1), 0))

    sums, counts = total(wide(x) - zeros[0]), total(np.ones(x.shape, np.int64))
    if not is_integer(x):
        return (sums / counts).astype(x.dtype)
    k = np.ceil(np.log2(counts)).astype(np.int64)
    scaled = apply_scale(sums, (((1 << 30) + 1) << k) // counts, 30 + k)
    return saturate(scaled + zeros[1], x.dtype)


def resize(x, scale, offset, border, bilinear):
    def axis(size, numerator, denominator, start, extra):
        count = ((size - 1) * numerator - start + extra) // denominator + 1
        index, rest = np.divmod(np.arange(count) * denominator + start, numerator)
        lower, upper = np.clip(index, 0, size - 1), np.clip(index + 1, 0, size - 1)
        weights = np.zeros((count, size), np.int64 if is_integer(x) else np.float64)
        rows = np.arange(count)
        if not bilinear:
            weights[rows, np.where(2 * rest >= numerator, upper, lower)] = 1
            return weights
        weights[rows, lower] += numerator - rest
        weights[rows, upper] += rest
        return weights if is_integer(x) else weights / numerator

    down = axis(x.shape[1], *scale[:2], offset[0], border[0])
    across = axis(x.shape[2], *scale[2:], offset[1], border[1])
    return np.einsum("yh,xw,nhwc->nyxc", down, across, wide(x))


def scatter(values, indices, updates):
    result = values.copy()
    for n, w in np.ndindex(indices.shape):
        result[n, indices[n, w]] = updates[n, w]
    return result

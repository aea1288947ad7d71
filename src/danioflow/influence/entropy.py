"""Transfer entropy between series of symbols, in bits (equation 6 of Butail et al. 2014).

With S the sum of n log2 n over a contingency table's counts, the conditional mutual information
(CMI) of `future` and `source` given `past` is
(S[future, past, source] - S[future, past] - S[past, source] + S[past]) / sample count.

This is hand-written because no library does the job fast enough. Surrogate tests evaluate
thousands of short series for each link, and on such batches PyInform is 50 to 80 times slower
(benchmarks/influence.py). It also cannot exclude the transitions that span a gap.
"""

import numpy as np
from numpy.typing import ArrayLike

from danioflow.core.errors import InputError
from danioflow.core.jit import kernel

MAX_BATCH_SYMBOLS = 2_000_000  # in one batch of surrogate series
_BLOCK_SIZE = 2048  # samples encoded at a time, so that the codes stay in the L1 cache
_BYTE_RANGE = 256
_MAX_PAIRED_SAMPLES = 63 * _BLOCK_SIZE  # their number of pairs fits a 16-bit count
_N_LOG_N = np.arange(_BLOCK_SIZE + 1) * np.log2(np.maximum(1, np.arange(_BLOCK_SIZE + 1)))
# Fixed point, because a floating-point running sum is limited by the latency of each addition.
_FIXED_SCALE = 2.0**46
_FIXED_N_LOG_N = np.rint(_N_LOG_N * _FIXED_SCALE).astype(np.int64)
_INCREMENTS = np.diff(_FIXED_N_LOG_N)  # the change in n log2 n from n to n + 1
_KERNEL_DTYPES = frozenset(map(np.dtype, (np.uint8, np.int32, np.int64)))


def transfer_entropy(source: ArrayLike, target: ArrayLike, *, history: int = 1) -> float:
    """Return the transfer entropy from `source` to `target`, in bits.

    That is the information that the last `history` symbols of `source` add to those of `target`
    about the next symbol of `target`. Both are series of equal length, of integers from 0. This is
    the plug-in estimate, with no bias correction.
    """
    source, target = _convert_pair(source, target, 1)
    if not isinstance(history, int | np.integer) or not 0 < history < len(target):
        raise InputError(
            f"history must be an integer from 1 and less than the {len(target)} samples, "
            f"not {history!r}"
        )
    if history == 1:
        bits = _compute_single_cmi(source, target)
    elif min(source.min(), target.min()) < 0:
        bits = -1.0
    else:
        pasts = (
            _label_windows(series[:-1].astype(np.int64), history) for series in (target, source)
        )
        bits = _compute_cmi_hashed(target[history:].astype(np.int64), *pasts)
    if bits < 0:
        raise _build_negative_symbol_error(source, target)
    return bits


def transfer_entropies(
    sources: ArrayLike, targets: ArrayLike, transition_mask: np.ndarray | None = None
) -> np.ndarray:
    """Return `transfer_entropy` at history 1, in bits, for each row of `sources` and `targets`.

    `transition_mask` selects the transitions, from each sample to the next, that are counted. The
    result is NaN if there is none.
    """
    sources, targets = _convert_pair(sources, targets, 2)
    if targets.shape[1] < 2 or (transition_mask is not None and not transition_mask.any()):
        return np.full(len(targets), np.nan)
    if transition_mask is None or transition_mask.all():
        bits = compute_cmi(targets, targets, sources, 1)
    else:
        starts = np.flatnonzero(transition_mask)
        bits = compute_cmi(
            targets.take(starts + 1, 1), targets.take(starts, 1), sources.take(starts, 1), 0
        )
    if (bits < 0).any():
        raise _build_negative_symbol_error(sources, targets)
    return bits


def _convert_pair(source: ArrayLike, target: ArrayLike, ndim: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `source` and `target` as symbol arrays of one shape and dtype."""
    source, target = _to_symbols(source, "source", ndim), _to_symbols(target, "target", ndim)
    if source.shape != target.shape:
        sizes = (" by ".join(map(str, array.shape)) for array in (source, target))
        raise InputError(f"source and target must have the same length, not {' and '.join(sizes)}")
    if source.dtype != target.dtype:
        return source.astype(np.int64), target.astype(np.int64)
    return source, target


def _to_symbols(series: ArrayLike, name: str, ndim: int) -> np.ndarray:
    """Return `series` as a contiguous integer array. `name` identifies it in error messages."""
    values = np.ascontiguousarray(series)
    if values.ndim != ndim:
        raise InputError(f"{name} must have {ndim} dimension(s), but has the shape {values.shape}")
    if values.dtype in _KERNEL_DTYPES:
        return values
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold integer symbols from 0, not {values.dtype.name} values")
    with np.errstate(invalid="ignore"):
        symbols = values.astype(np.int64)
    if (invalid := np.flatnonzero(symbols != values)).size:
        raise InputError(
            f"{name} must hold integer symbols from 0, but has {values.flat[invalid[0]]} at index "
            f"{invalid[0]}; bin the measurements first, and split the series at its gaps"
        )
    return symbols


def _build_negative_symbol_error(source: np.ndarray, target: np.ndarray) -> InputError:
    name, values = ("source", source) if source.min() < 0 else ("target", target)
    index = np.argmax(values < 0)
    return InputError(
        f"{name} must hold integer symbols from 0, but has the negative {values.flat[index]} at "
        f"index {index}; number the bins from 0"
    )


@kernel
def _compute_single_cmi(source: np.ndarray, target: np.ndarray) -> float:
    """Call `compute_cmi` on one pair of series. Reshaping in Python would dominate the time."""
    row = target.reshape(1, -1)
    return compute_cmi(row, row, source.reshape(1, -1), 1)[0]


@kernel
def compute_cmi(
    futures: np.ndarray, pasts: np.ndarray, sources: np.ndarray, future_offset: int
) -> np.ndarray:
    """Return the CMI of `futures` and `sources` given `pasts`, in bits, for each row.

    `futures` is read `future_offset` samples later than the others. A row with a negative symbol
    gives -1. The counting method is chosen by the row's length and its largest symbol, which
    `symbol_bits`, the bitwise OR of the symbols, bounds.
    """
    size = futures.shape[1] - future_offset
    bits = np.empty(len(futures))
    codes, packed_counts = np.empty(_BLOCK_SIZE, np.uint16), np.empty(64, np.uint64)
    sparse_counts = np.zeros(0, np.uint16)
    for row in range(len(futures)):
        # Nearly every long series stays within the bit width of its first samples.
        probe_size = size if size <= _BLOCK_SIZE else _BYTE_RANGE
        symbol_bits = _encode_cells(
            futures, pasts, sources, row, future_offset, 0, probe_size, 3, codes
        )
        if 0 <= symbol_bits < 8 and size < _BYTE_RANGE:
            bits[row] = _compute_cmi_packed(codes, size, packed_counts)
        elif 8 <= symbol_bits < 32 and size <= _BLOCK_SIZE:
            if not len(sparse_counts):
                sparse_counts = np.zeros(32**3 + 2 * 32**2 + 32, np.uint16)
            _encode_cells(futures, pasts, sources, row, future_offset, 0, size, 5, codes)
            bits[row] = _compute_cmi_sparse(codes, size, sparse_counts)
        else:
            bits[row] = _compute_cmi_dense(
                futures, pasts, sources, row, future_offset, symbol_bits, codes
            )
        if sources[row, -1] < 0:
            bits[row] = -1.0
    return bits


@kernel
def _encode_cells(
    futures: np.ndarray,
    pasts: np.ndarray,
    sources: np.ndarray,
    row: int,
    future_offset: int,
    start: int,
    size: int,
    bit_width: int,
    codes: np.ndarray,
) -> int:
    """Write the table cell of `size` samples from `start` to `codes`. Return their symbols' OR.

    A code holds source, future and past, from high to low, in `bit_width` bits each.
    """
    symbol_type = futures.dtype.type
    symbol_bits, shift = symbol_type(0), np.uint16(bit_width & 7)
    # Unsigned indices spare numba's test for negative ones.
    past_start, future_start = np.uint64(start), np.uint64(start + future_offset)
    for index in range(np.uint64(size)):
        future, past = futures[row, future_start + index], pasts[row, past_start + index]
        source = sources[row, past_start + index]
        symbol_bits = symbol_type(symbol_bits | future | past | source)
        codes[index] = (np.uint16(source << shift | future) << shift) | past
    return int(symbol_bits)


@kernel
def _compute_cmi_packed(codes: np.ndarray, size: int, packed_counts: np.ndarray) -> float:
    """Return the CMI of up to 255 `codes` of 8 symbols.

    Each uint64 of `packed_counts` holds the byte counts of all 8 pasts, so one addition sums them.
    """
    for word in range(64):
        packed_counts[word] = 0
    counts, total = packed_counts.view(np.uint8), 0
    for index in range(np.uint64(size)):
        cell = codes[index]
        count = counts[cell]
        counts[cell] = count + 1
        total += _INCREMENTS[count]
    past_counts = np.uint64(0)
    for symbol in range(8):
        source_counts = future_counts = np.uint64(0)
        for other in range(8):
            source_counts += packed_counts[8 * symbol + other]
            future_counts += packed_counts[8 * other + symbol]
        past_counts += source_counts
        total -= _sum_packed_n_log_n(source_counts) + _sum_packed_n_log_n(future_counts)
    return max(0.0, (total + _sum_packed_n_log_n(past_counts)) / _FIXED_SCALE / size)


@kernel
def _sum_packed_n_log_n(word: np.uint64) -> int:
    """Return the fixed-point sum of n log2 n over the 8 bytes of `word`."""
    total = 0
    for shift in range(0, 64, 8):
        total += _FIXED_N_LOG_N[(word >> np.uint64(shift)) & np.uint64(255)]
    return total


@kernel
def _compute_cmi_sparse(codes: np.ndarray, size: int, counts: np.ndarray) -> float:
    """Return the CMI of one block of `codes` of 32 symbols, visiting only the cells that occur.

    `counts` holds the joint table, then its three marginals. It is zero on entry and on return.
    """
    future_counts, source_counts = counts[32**3 :], counts[32**3 + 32**2 :]
    past_counts, total = counts[32**3 + 2 * 32**2 :], 0
    for index in range(np.uint64(size)):
        cell = codes[index]
        past, future = np.uint64(cell & 31), np.uint64(cell & 1023)
        source = np.uint64((cell >> 10) << 5) | past
        a, b, c, d = counts[cell], future_counts[future], source_counts[source], past_counts[past]
        counts[cell], future_counts[future] = a + 1, b + 1
        source_counts[source], past_counts[past] = c + 1, d + 1
        total += _INCREMENTS[a] - _INCREMENTS[b] - _INCREMENTS[c] + _INCREMENTS[d]
    for index in range(np.uint64(size)):
        counts[codes[index]] = 0
    for index in range(len(future_counts)):  # this view spans all three marginals
        future_counts[index] = 0
    return max(0.0, total / _FIXED_SCALE / size)


@kernel
def _compute_cmi_dense(
    futures: np.ndarray,
    pasts: np.ndarray,
    sources: np.ndarray,
    row: int,
    future_offset: int,
    symbol_bits: int,
    codes: np.ndarray,
) -> float:
    """Return the CMI of `row` from a full contingency table, or -1 for a negative symbol.

    If a symbol overflows the table, counting restarts in a larger one, or from 32 on by hashing.
    """
    size = futures.shape[1] - future_offset
    while 0 <= symbol_bits < 32:
        bit_width = 3 if symbol_bits < 8 else 4 if symbol_bits < 16 else 5
        counts = np.zeros(8**bit_width, np.uint32)
        if bit_width == 3 and future_offset and size > 10 * _BLOCK_SIZE:
            symbol_bits |= _count_cell_pairs(futures, sources, row, codes, counts)
        else:
            symbol_bits |= _count_cells(
                futures, pasts, sources, row, future_offset, 0, bit_width, codes, counts
            )
        if 0 <= symbol_bits < 1 << bit_width:
            return _sum_table_information(counts, bit_width) / size
    future, past = futures[row, future_offset:].astype(np.int64), pasts[row, :size].astype(np.int64)
    source = sources[row, :size].astype(np.int64)
    is_valid = min(future.min(), past.min(), source.min()) >= 0
    return _compute_cmi_hashed(future, past, source) if is_valid else -1.0


@kernel
def _count_cells(
    futures: np.ndarray,
    pasts: np.ndarray,
    sources: np.ndarray,
    row: int,
    future_offset: int,
    first_sample: int,
    bit_width: int,
    codes: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Add the samples from `first_sample` to `counts`, until a symbol exceeds `bit_width`.

    Return the OR of the symbols that were read.
    """
    size, symbol_bits = futures.shape[1] - future_offset, 0
    for start in range(first_sample, size, _BLOCK_SIZE):
        block_size = min(_BLOCK_SIZE, size - start)
        symbol_bits |= _encode_cells(
            futures, pasts, sources, row, future_offset, start, block_size, bit_width, codes
        )
        if not 0 <= symbol_bits < 1 << bit_width:
            break
        for index in range(np.uint64(block_size)):
            counts[codes[index]] += 1
    return symbol_bits


@kernel
def _count_cell_pairs(
    targets: np.ndarray, sources: np.ndarray, row: int, codes: np.ndarray, counts: np.ndarray
) -> int:
    """Do `_count_cells` for up to 8 symbols with half the increments, by counting pairs of cells.

    One transition's future is the next one's past, so a pair has 5 symbols and fits 15 bits.
    """
    paired_size, symbol_bits = (targets.shape[1] - 1) // _BLOCK_SIZE * _BLOCK_SIZE, 0
    code_pairs, pair_cells = codes.view(np.uint32), np.empty(_BLOCK_SIZE // 2, np.uint16)
    for batch_start in range(0, paired_size, _MAX_PAIRED_SAMPLES):
        pair_counts = np.zeros(8**5, np.uint16)
        batch_end = min(paired_size, batch_start + _MAX_PAIRED_SAMPLES)
        for start in range(batch_start, batch_end, _BLOCK_SIZE):
            symbol_bits |= _encode_cells(
                targets, targets, sources, row, 1, start, _BLOCK_SIZE, 3, codes
            )
            if not 0 <= symbol_bits < 8:
                return symbol_bits
            for index in range(_BLOCK_SIZE // 2):
                pair = code_pairs[index]
                pair_cells[index] = np.uint16(pair) | np.uint16(pair >> 19 << 9)
            for index in range(_BLOCK_SIZE // 2):
                pair_counts[pair_cells[index]] += 1
        _add_pair_marginals(pair_counts, counts)
    return symbol_bits | _count_cells(
        targets, targets, sources, row, 1, paired_size, 3, codes, counts
    )


@kernel
def _add_pair_marginals(pair_counts: np.ndarray, counts: np.ndarray) -> None:
    """Add the first and the second cell of each pair in `pair_counts` to `counts`.

    Four 16-bit counts are added in each uint64, since `_MAX_PAIRED_SAMPLES` rules out overflow.
    """
    packed_counts, first_counts = pair_counts.view(np.uint64), np.zeros(128, np.uint64)
    for second_cell in range(512):
        total = np.uint64(0)
        for source in range(8):
            for half in range(2):
                first_index = np.uint64(16 * source + 2 * (second_cell & 7) + half)
                word = packed_counts[np.uint64(128 * (second_cell >> 3)) + first_index]
                first_counts[first_index] += word
                total += word
        counts[second_cell] += total * np.uint64(0x0001000100010001) >> np.uint64(48)
    counts += first_counts.view(np.uint16)


@kernel
def _sum_table_information(counts: np.ndarray, bit_width: int) -> float:
    """Return the CMI of the flattened contingency table `counts`, times its sample count."""
    side = 1 << bit_width
    future_counts, source_counts = _sum_rows(counts, side, side**2), _sum_rows(counts, side, side)
    total = _sum_n_log_n(counts) - _sum_n_log_n(future_counts) - _sum_n_log_n(source_counts)
    return max(0.0, total + _sum_n_log_n(_sum_rows(future_counts, side, side)))


@kernel
def _sum_rows(counts: np.ndarray, row_count: int, width: int) -> np.ndarray:
    """Return `counts.reshape(-1, row_count, width).sum(axis=1).ravel()`, in a vectorisable loop."""
    sums = np.zeros(len(counts) // row_count, np.uint32)
    for start in range(0, len(sums), width):
        for row in range(row_count):
            sum_start, row_start = np.uint64(start), np.uint64(start * row_count + row * width)
            for column in range(np.uint64(width)):
                sums[sum_start + column] += counts[row_start + column]
    return sums


@kernel
def _sum_n_log_n(counts: np.ndarray) -> float:
    """Return the sum of n log2 n. Summing high and low bits separately keeps the sum exact."""
    high, low, correction, count_bits = 0, 0, 0.0, 0
    for index in range(np.uint64(len(counts))):
        # A branch would cost more than the sum, so large counts wrap here and are corrected below.
        term = _FIXED_N_LOG_N[counts[index] & (_BLOCK_SIZE - 1)]
        high, low = high + (term >> 23), low + (term & 2**23 - 1)
        count_bits |= counts[index]
    for count in counts[: len(counts) * (count_bits >= _BLOCK_SIZE)]:
        if count >= _BLOCK_SIZE:
            correction += count * np.log2(np.float64(count)) - _N_LOG_N[count & (_BLOCK_SIZE - 1)]
    return correction + high * (2**23 / _FIXED_SCALE) + low / _FIXED_SCALE


@kernel
def _compute_cmi_hashed(future: np.ndarray, past: np.ndarray, source: np.ndarray) -> float:
    """Return the CMI for any symbols, in memory that is linear in the number of samples."""
    labels, future_counts = _label_pairs(past, future)
    total = (
        _sum_n_log_n(_label_pairs(labels, source)[1])
        - _sum_n_log_n(_label_pairs(past, source)[1])
        - _sum_n_log_n(future_counts)
        + _sum_n_log_n(_label_pairs(past, past)[1])
    )
    return max(0.0, total / len(past))


@kernel
def _label_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's label, the index of its first occurrence, and each label's count.

    The pairs are those of `first` and `second`. `slots` is a hash table with linear probing.
    """
    size, slot_bits = len(first), 1
    while 1 << slot_bits < 3 * size:
        slot_bits += 1
    slots = np.full(1 << slot_bits, -1, np.int32)
    labels, counts = np.empty(size, np.int64), np.zeros(size, np.int64)
    for index in range(size):
        a, b = first[index], second[index]
        key = np.uint64(a) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(b)
        slot = np.int64(key * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(64 - slot_bits))
        while slots[slot] >= 0 and (first[slots[slot]] != a or second[slots[slot]] != b):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = index
        labels[index] = slots[slot]
        counts[slots[slot]] += 1
    return labels, counts[counts > 0]


def _label_windows(symbols: np.ndarray, length: int) -> np.ndarray:
    """Return a label for each window of `length` symbols, by doubling the labelled length."""
    labelled_length = 1
    while shift := min(labelled_length, length - labelled_length):
        symbols = _label_pairs(symbols[:-shift], symbols[shift:])[0]
        labelled_length += shift
    return symbols

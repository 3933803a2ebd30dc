"""Chart decoders for projective trees. They run on NumPy arrays, or on tensors without leaving their device.

Both take finite `scores` as `[batch_size, dependent, head]`, with each word's score as the root on the diagonal, and
`lengths` as `[batch_size]`. Both return zero-based heads as `[batch_size, max_length]`, where the root and padding are
their own heads.

A chart is `[batch_size, word, width]`. `word` is the span's first word in a `_by_start` chart and its last word in a
`_by_end` chart. A `_by_end` chart stores widths in descending order, so that the two parts of every split line up in
slices with a positive step, which is all that PyTorch supports.
"""

from gumun.decoding.array_api import Array, create_range, find_maximum, get_namespace

_STEPS_PER_CHECK = 4  # of a backtrace. On a GPU, each check for completion is a host synchronization.


def decode_head_final_cky(scores: Array, lengths: Array) -> Array:
    """Return the best head-final projective trees, by CKY.

    A span is headed by its last word, and splits after that word's first dependent.
    """
    xp = get_namespace(scores)
    max_length = scores.shape[1]
    # `span_by_end` also includes the arc from the word before the span to the span's last word.
    span_by_start, span_by_end = xp.zeros((2, *scores.shape), dtype=scores.dtype, device=scores.device)
    splits = xp.zeros(scores.shape, dtype=xp.int16, device=scores.device)
    for width in range(1, max_length):
        narrower = max_length - width  # the index of `width - 1` in a `_by_end` chart
        span_by_end[:, width:, narrower] += scores.diagonal(width, 1, 2)
        best_scores, best_splits = find_maximum(span_by_start[:, :-width, :width] + span_by_end[:, width:, narrower:])
        splits[:, :-width, width] = best_splits
        span_by_start[:, :-width, width] = best_scores
        span_by_end[:, width:, narrower - 1] = best_scores
    return _backtrace_cky(splits, lengths)


def _backtrace_cky(splits: Array, lengths: Array) -> Array:
    """Narrow every word's enclosing span in parallel, until the word is that span's head."""
    xp = get_namespace(splits)
    batch_size, max_length, _ = splits.shape
    chart_starts = create_range(batch_size, splits)[:, None] * max_length**2
    words = create_range(max_length, splits)
    last = xp.maximum(lengths[:, None] - 1, words)
    first = xp.zeros_like(last)
    heads = last
    for step in range(max_length - 1):
        is_pending = words < last
        if step % _STEPS_PER_CHECK == 0 and not is_pending.any():
            break
        heads = xp.where(is_pending, last, heads)
        dependents = first + splits.take(chart_starts + _locate_span(first, last, max_length))
        is_in_dependent = words <= dependents
        first = xp.where(is_in_dependent, first, dependents + 1)
        last = xp.where(is_in_dependent, dependents, last)
    return heads


def _locate_span(first: Array, last: Array, max_length: int) -> Array:
    """Return the index of `[first, last - first]` in one sentence's flattened chart."""
    return first * (max_length - 1) + last


def decode_eisner(scores: Array, lengths: Array) -> Array:
    """Return the best projective trees with one root, by Eisner's algorithm (1996).

    A complete span is a head with all its descendants on its left, or on its right. An incomplete span is an arc with
    all the words under it.
    """
    xp = get_namespace(scores)
    batch_size, max_length, _ = scores.shape
    charts = xp.zeros((6, *scores.shape), dtype=scores.dtype, device=scores.device)
    left_by_start, left_by_end, right_by_start, right_by_end, right_arc_by_start, left_arc_by_end = charts
    splits = xp.zeros((3, *scores.shape), dtype=xp.int16, device=scores.device)
    arc_splits, left_splits, right_splits = splits
    for width in range(1, max_length):
        narrower = max_length - width  # the index of `width - 1` in a `_by_end` chart
        by_start = (slice(None), slice(-width), width)
        by_end = (slice(None), slice(width, None), narrower - 1)

        candidates = right_by_start[:, :-width, :width] + left_by_end[:, width:, narrower:]
        inside_scores, arc_splits[by_start] = find_maximum(candidates)
        right_arc_by_start[by_start] = inside_scores + scores.diagonal(-width, 1, 2)
        left_arc_by_end[by_end] = inside_scores + scores.diagonal(width, 1, 2)

        candidates = left_by_start[:, :-width, :width] + left_arc_by_end[:, width:, narrower - 1 : -1]
        left_scores, left_splits[by_start] = find_maximum(candidates)
        left_by_start[by_start] = left_scores
        left_by_end[by_end] = left_scores

        candidates = right_arc_by_start[:, :-width, 1 : width + 1] + right_by_end[:, width:, narrower:]
        right_scores, right_splits[by_start] = find_maximum(candidates)
        right_by_start[by_start] = right_scores
        right_by_end[by_end] = right_scores

    sentences = create_range(batch_size, scores)[:, None]
    words = create_range(max_length, scores)
    right_widths = lengths[:, None] - 1 - words
    tree_scores = left_by_start[:, 0] + right_by_start[sentences, words, right_widths] + scores.diagonal(0, 1, 2)
    roots = xp.where(right_widths >= 0, tree_scores, -xp.inf).argmax(1)
    return _backtrace_eisner(splits, roots, lengths)


def _backtrace_eisner(splits: Array, roots: Array, lengths: Array) -> Array:
    """Narrow every word's enclosing complete span in parallel, until the word is that span's head."""
    xp = get_namespace(splits)
    arc_splits, left_splits, right_splits = splits
    batch_size, max_length, _ = arc_splits.shape
    chart_starts = create_range(batch_size, splits)[:, None] * max_length**2
    words = create_range(max_length, splits)
    span_heads = xp.where(words < lengths[:, None], roots[:, None], words)
    span_ends = xp.where(words < span_heads, 0, lengths[:, None] - 1)  # the end that is not the head
    heads = span_heads
    for step in range(max_length - 1):
        is_pending = words != span_heads
        if step % _STEPS_PER_CHECK == 0 and not is_pending.any():
            break
        heads = xp.where(is_pending, span_heads, heads)
        spans = chart_starts + _locate_span(
            xp.minimum(span_heads, span_ends), xp.maximum(span_heads, span_ends), max_length
        )
        left_dependents = span_ends + left_splits.take(spans)
        dependents = xp.where(span_ends < span_heads, left_dependents, span_heads + 1 + right_splits.take(spans))
        dependents = xp.where(is_pending, dependents, words)

        # The span is now three complete spans: two under the arc, and one beyond the dependent.
        arc_first = xp.minimum(span_heads, dependents)
        arc_last = xp.maximum(span_heads, dependents)
        middle = arc_first + arc_splits.take(chart_starts + _locate_span(arc_first, arc_last, max_length))
        is_under_arc = (arc_first < words) & (words < arc_last)
        is_before_middle = words <= middle
        span_heads = xp.where(is_under_arc, xp.where(is_before_middle, arc_first, arc_last), dependents)
        span_ends = xp.where(is_under_arc, xp.where(is_before_middle, middle, middle + 1), span_ends)
    return heads

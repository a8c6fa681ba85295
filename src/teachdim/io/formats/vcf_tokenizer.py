"""The kernel that scans the sample fields of a VCF record."""

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array

_TAB = ord("\t")
_COLON = ord(":")


@kernel
def find_distinct_calls(data: Array, call_indices: Array, spans: Array) -> tuple[int, int]:
    """Find the call, the text before any colon, of each tab-separated field of the bytes in ``data``.

    The outputs are ``spans`` (samples, 2), the start and the end in ``data`` of each distinct call, and
    ``call_indices`` (samples), the index in ``spans`` of each field's call. Fields beyond the samples are
    only counted. Return the number of fields and the number of distinct calls.
    """
    field_count = 0
    distinct_count = 0
    position = 0
    while position <= len(data):
        start = position
        while position < len(data) and data[position] != _TAB and data[position] != _COLON:
            position += 1
        if field_count < len(call_indices):
            index = 0
            while index < distinct_count and not _is_equal_span(data, spans, index, start, position):
                index += 1
            if index == distinct_count:
                spans[index, 0] = start
                spans[index, 1] = position
                distinct_count += 1
            call_indices[field_count] = index
        while position < len(data) and data[position] != _TAB:
            position += 1
        position += 1
        field_count += 1
    return field_count, distinct_count


@inline
def _is_equal_span(data: Array, spans: Array, index: int, start: int, end: int) -> bool:
    other_start = spans[index, 0]
    if spans[index, 1] - other_start != end - start:
        return False
    difference = 0
    for offset in range(end - start):
        difference |= data[start + offset] ^ data[other_start + offset]
    return difference == 0

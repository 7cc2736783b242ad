"""Sets of servers, as 64 bits a word. Several sets lie in one array, row after row."""

import numpy as np

from gpuacs.engine.language import Int64s, bit_count, compiled

WORD_BITS = 6
WORD_MASK = 63


@compiled
def bit_of(server: int) -> int:
    return int(np.int64(1) << (server & WORD_MASK))


@compiled
def contains(sets: Int64s, row: int, server: int) -> bool:
    """Whether the server is in the set that begins at the word `row`."""
    return bool((sets[row + (server >> WORD_BITS)] >> (server & WORD_MASK)) & 1)


@compiled
def put(members: Int64s, server: int, is_member: bool) -> None:
    word, bit = server >> WORD_BITS, bit_of(server)
    members[word] = (members[word] & ~bit) | (bit if is_member else 0)


@compiled
def count_common(members: Int64s, sets: Int64s, row: int, first: int, end: int) -> int:
    """Count the members that are also in the set that begins at `row`, within some words."""
    count = 0
    for word in range(first, end):
        count += bit_count(members[word] & sets[row + word])
    return count

"""Two ways to find the peak booking over a window: augmented trees, and sorted step lists.

A tree is a treap of changes by time, whose nodes know their subtree's sum and greatest running sum.
"""

import numba
import numpy as np

TIME, CHANGE, PRIORITY, LEFT, RIGHT, SUM, PEAK = range(7)
LOW = -(2**60)


@numba.njit(inline="always")
def update_sums(nodes, node):
    """Recompute a node's sum and peak from its children's."""
    left, right = nodes[node, LEFT], nodes[node, RIGHT]
    through = nodes[left, SUM] + nodes[node, CHANGE]
    nodes[node, SUM] = through + nodes[right, SUM]
    nodes[node, PEAK] = max(nodes[left, PEAK], through, through + nodes[right, PEAK])


@numba.njit("int64(int64[:, ::1], int64, int64)", _nrt=False)
def insert(nodes, root, new):
    if root == 0:
        update_sums(nodes, new)
        return new
    side, other = (LEFT, RIGHT) if nodes[new, TIME] < nodes[root, TIME] else (RIGHT, LEFT)
    child = nodes[root, side] = insert(nodes, nodes[root, side], new)
    if nodes[child, PRIORITY] > nodes[root, PRIORITY]:
        nodes[root, side], nodes[child, other] = nodes[child, other], root
        update_sums(nodes, root)
        root = child
    update_sums(nodes, root)
    return root


@numba.njit(inline="always")
def tree_peak(nodes, top, start, end):
    """Return the greatest running sum within a window of time."""
    before = 0
    while top and not start < nodes[top, TIME] < end:
        if nodes[top, TIME] <= start:
            before += nodes[nodes[top, LEFT], SUM] + nodes[top, CHANGE]
        top = nodes[top, RIGHT if nodes[top, TIME] <= start else LEFT]
    after = before + nodes[nodes[top, LEFT], SUM] + nodes[top, CHANGE]
    most, node = after, nodes[top, LEFT]
    while node:
        through = before + nodes[nodes[node, LEFT], SUM] + nodes[node, CHANGE]
        if nodes[node, TIME] <= start:
            before, node = through, nodes[node, RIGHT]
        else:
            most = max(most, through, through + nodes[nodes[node, RIGHT], PEAK])
            node = nodes[node, LEFT]
    most, node = max(most, before), nodes[top, RIGHT]
    while node:
        left = nodes[node, LEFT]
        if nodes[node, TIME] < end:
            through = after + nodes[left, SUM] + nodes[node, CHANGE]
            most, after = max(most, after + nodes[left, PEAK], through), through
        node = nodes[node, RIGHT] if nodes[node, TIME] < end else left
    return most


@numba.njit
def with_trees(times, changes, windows):
    """Enter each holder's changes one by one, then add up every holder's peak in every window."""
    holders, steps = times.shape
    nodes, roots = np.zeros((1 + times.size, 7), np.int64), np.zeros(holders, np.int64)
    nodes[0, PEAK] = LOW
    for holder in range(holders):
        for step in range(steps):
            new = 1 + holder * steps + step
            nodes[new, TIME], nodes[new, CHANGE] = times[holder, step], changes[holder, step]
            nodes[new, PRIORITY] = np.random.randint(2**30)
            roots[holder] = insert(nodes, roots[holder], new)
    total = 0
    for window in range(len(windows)):
        for root in roots:
            total += tree_peak(nodes, root, windows[window, 0], windows[window, 1])
    return total


@numba.njit
def with_lists(times, changes, windows):
    """Do the work of `with_trees`, with a sorted list of steps for each holder."""
    holders, steps = times.shape
    time, booked = np.zeros_like(times), np.zeros_like(times)
    for holder in range(holders):
        for count in range(steps):
            step, change = count, changes[holder, count]
            while step > 0 and time[holder, step - 1] > times[holder, count]:
                time[holder, step] = time[holder, step - 1]
                booked[holder, step] = booked[holder, step - 1] + change
                step -= 1
            time[holder, step] = times[holder, count]
            booked[holder, step] = change + (booked[holder, step - 1] if step else 0)
    total = 0
    for window in range(len(windows)):
        for holder in range(holders):
            step, left = 0, steps
            while left > 0:
                half = (left + 1) >> 1
                step += half if time[holder, step + half - 1] <= windows[window, 0] else 0
                left -= half
            most = booked[holder, step - 1] if step else 0
            while step < steps and time[holder, step] < windows[window, 1]:
                most, step = max(most, booked[holder, step]), step + 1
            total += most
    return total

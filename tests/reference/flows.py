"""Max-min sharing by plain progressive filling, done again whenever a flow starts or ends."""

from collections import Counter
from math import inf


def fair_rates(routes, capacity, caps):
    """Each flow's rate, given its lanes, each lane's capacity and each flow's own cap."""
    left, rates = dict(capacity), {}
    while unfixed := [flow for flow in routes if flow not in rates]:
        sharing = Counter(lane for flow in unfixed for lane in routes[flow])
        shares = {lane: left[lane] / count for lane, count in sharing.items()}
        bounds = {f: min(caps.get(f, inf), *(shares[lane] for lane in routes[f])) for f in unfixed}
        level = min(bounds.values())
        for flow in (each for each in unfixed if bounds[each] <= level * (1 + 1e-12)):
            rates[flow] = level
            for lane in routes[flow]:
                left[lane] -= level
    return rates


def ends(requests, capacity):
    """When each request ends. It has a start, a runtime, a share, and links of (lanes, cap, bits).

    A link has either a cap or bits.
    """
    now, coming, work, unsent, found = (
        0.0,
        sorted(requests, key=lambda r: requests[r][0]),
        {},
        {},
        {},
    )
    while coming or work:
        while coming and requests[coming[0]][0] <= now:
            name = coming.pop(0)
            work[name] = requests[name][1]
            links = enumerate(requests[name][3])
            unsent |= {(name, n): bits or inf for n, (lanes, _, bits) in links if lanes}
        routes = {flow: requests[flow[0]][3][flow[1]][0] for flow in unsent}
        caps = {flow: cap for flow in unsent if (cap := requests[flow[0]][3][flow[1]][1])}
        rates = fair_rates(routes, capacity, caps)
        stretch = {r: max([1, *(caps[f] / rates[f] for f in caps if f[0] == r)]) for r in work}
        speed = {r: 1 / (1 + requests[r][2] * (stretch[r] - 1)) for r in work}
        done = [r for r in work if work[r] <= 1e-9 and all(f in caps for f in unsent if f[0] == r)]
        spans = [work[r] / speed[r] for r in work if work[r] > 1e-9] + [0] * len(done)
        spans += [unsent[f] / rates[f] for f in unsent] + [requests[r][0] - now for r in coming[:1]]
        now += (span := min(spans))
        found |= dict.fromkeys(done, now)
        work = {r: work[r] - span * speed[r] for r in work if r not in done}
        unsent = {f: bits - span * rates[f] for f, bits in unsent.items() if f[0] not in done}
        unsent = {f: bits for f, bits in unsent.items() if bits > 1e-9 * rates[f]}
    return found

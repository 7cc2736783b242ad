"""The most reward that any schedule of reservations earns from one batch, by exhaustive search.

Any schedule can be moved earlier until each job starts at 0 or at a finish, so it is enough to try
every sequence of jobs, options and placements, with starts in order and only at those times.
"""

from functools import cache

from tests.reference.clusters import every_cluster


def best_reward(tree, jobs):
    @cache
    def clusters(held, vms, bandwidth):
        found = every_cluster(tree, [(dict(c), b) for c, b in held], vms, bandwidth)
        return [tuple(cluster.items()) for cluster in found]

    @cache
    def most(now, waiting, running):
        hopeful = frozenset(job for job in waiting if job.options[-1][1] <= job.time_left(now))
        best, ceiling = 0, sum(job.reward for job in hopeful)
        for job in hopeful:
            for bandwidth, time in job.options:
                if time > job.time_left(now):
                    continue
                for cluster in clusters(tuple(r[1:] for r in running), job.vms, bandwidth):
                    more = (*running, (now + time, cluster, bandwidth))
                    in_order = tuple(sorted(more, key=lambda each: each[0]))
                    best = max(best, job.reward + most(now, hopeful - {job}, in_order))
                    if best == ceiling:
                        return best
        if running and hopeful:
            later = running[0][0]
            best = max(best, most(later, hopeful, tuple(r for r in running if r[0] > later)))
        return best

    return most(0, frozenset(jobs), ())

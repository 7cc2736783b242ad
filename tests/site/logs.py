"""Small accounting logs, written by hand or from a simulation."""

HEADER = "JobID|User|Partition|Submit|Start|ElapsedRaw|TimelimitRaw|NCPUS|NodeList"
EPOCH = 1_700_000_000


def write_log(path, jobs):
    """Each job is (user, partition, submit, start, runtime, cores), and may have a node list."""
    rows = [
        f"{number}|{user}|{partition}|{EPOCH + submit}|{EPOCH + start}|{runtime}|"
        f"{-(-runtime // 60)}|{cores}|{''.join(nodes)}"
        for number, (user, partition, submit, start, runtime, cores, *nodes) in enumerate(jobs, 1)
    ]
    path.write_text("\n".join([HEADER, *rows, ""]))
    return path


def two_partitions(path):
    """`short` has 4 cores, and its second job waits for its first. `long` has 8."""
    jobs = [
        ("u1", "short", 0, 0, 600, 4),
        ("u2", "short", 0, 600, 600, 4),
        ("u1", "long", 1200, 1200, 6000, 8),
    ]
    return write_log(path / "jobs.txt", jobs)

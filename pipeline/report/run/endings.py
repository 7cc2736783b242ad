"""Why the requests that count as killed did not run to their ends."""

import polars as pl

# By the cause of a request's last attempt: the label of its count, and the words for it.
ENDINGS = {
    "killed": ("Killed at walltime", "killed at {its} walltime"),
    "preempted": ("Cancelled by preemption", "cancelled by preemption"),
    "cancelled": ("Cancelled", "cancelled"),
    "failed": ("Lost to failures", "lost to a failure"),
}


def cut_short(requests: pl.DataFrame, attempts: pl.DataFrame) -> dict[str, int]:
    """Count the killed requests by the cause of their last attempts. Older runs store none."""
    last = attempts.select("request", "cause").unique("request", keep="last")
    causes = (
        requests.filter(status="killed").select("request").join(last, "request", "left")["cause"]
    )
    counts = dict(causes.fill_null("killed").value_counts().rows())
    return {cause: counts[cause] for cause in ENDINGS if cause in counts}

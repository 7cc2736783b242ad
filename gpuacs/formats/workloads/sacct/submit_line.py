"""The options in a job's SubmitLine that bear on when and where it may run.

Options in the script's own #SBATCH lines are not in that column.
"""

import re
from collections.abc import Iterator

import polars as pl

MAY_MATTER = r" (--(dep|array|nice|exclusive|begin|hold)|-[dabH])"
SHORT = {"-d": "--dependency", "-a": "--array", "-b": "--begin", "-H": "--hold"}
# These never take the next word as their value.
FLAG = re.compile(
    r"-[HIOQWklsuv]+|--(parsable|exclusive|nice|hold|(no-)?requeue|wait|quiet|verbose|contiguous"
    r"|overcommit|oversubscribe|no-kill|pty|x11|spread-job|use-min-nodes|reboot|get-user-env"
    r"|ignore-pbs|immediate|label|unbuffered|no-shell|overlap|exact|propagate)"
)
SCHEMA = {
    "dependency": pl.String,
    "array_limit": pl.Int32,
    "nice": pl.Int64,
    "exclusive": pl.Boolean,
    "is_deferred": pl.Boolean,  # by --begin or --hold
}


def options_in(line: str) -> Iterator[tuple[str, str]]:
    """Yield each option and its value, up to the script, whose own arguments follow it."""
    words, is_wrapped = line.split()[:0:-1], False
    while words:
        if not (word := words.pop()).startswith("-"):
            if is_wrapped or word == ":":
                continue
            return
        if word.startswith("--"):
            option, _, value = word.partition("=")
        elif is_wrapped:  # the command of --wrap is logged without its quotes
            continue
        else:
            option, value = SHORT.get(word[:2], word[:2]), word[2:]
        is_wrapped |= option == "--wrap"
        if not (value or "=" in word or FLAG.fullmatch(word)) and words and words[-1][0] != "-":
            value = words.pop()
        yield "--dependency" if option.startswith("--dep") else option, value.strip("'\"")


def asked_in(line: str) -> tuple[object, ...]:
    """Return a line's values for the columns of SCHEMA."""
    options = dict(options_in(line))
    limit = re.search("%([1-9][0-9]{0,8})$", options.get("--array", ""))
    nice = (
        re.fullmatch("[-+]?[0-9]{1,10}", options["--nice"] or "100")
        if "--nice" in options
        else None
    )
    return (
        options.get("--dependency") or None,
        int(limit[1]) if limit else None,
        int(nice[0]) if nice else None,
        options.get("--exclusive") == "" or None,  # =user and the like share nodes with some jobs
        "--begin" in options or "--hold" in options,
    )


def asked(lines: pl.Series) -> pl.DataFrame:
    """Return what each job asked for. Equal lines are parsed once."""
    distinct = lines.filter(lines.str.contains(MAY_MATTER)).unique().alias("line")
    parsed = pl.DataFrame([asked_in(line) for line in distinct], SCHEMA, orient="row")
    every = lines.alias("line").to_frame()
    return every.join(parsed.with_columns(distinct), "line", "left", maintain_order="left").drop(
        "line"
    )

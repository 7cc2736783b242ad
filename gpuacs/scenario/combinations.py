"""What cannot be combined, and why the model rules it out. Everything else combines."""

from collections.abc import Collection
from typing import NamedTuple

from gpuacs.text.validation import FieldError


class Refusal(NamedTuple):
    """Two features that cannot be combined, and the error that says so."""

    one: str
    other: str
    key: tuple[str, ...]  # the setting that the error points to
    reason: str
    advice: str
    template: str = "{one} cannot be combined with {other}: {reason}"


UNSCORED = "a placement that is neither a ranking nor your own"
NEEDS_NODES = (
    "but this machine is a pool, which fails as a whole. Give its nodes in slurm.conf, or as in "
    "datacenter: {topology: tree, fanout: [16, 8], server: {cpu: 32}} with workload.split: true."
)
REFUSALS = (
    Refusal(
        "affinity",
        "a run without interference",
        ("scheduler", "placement"),
        "affinity needs the speeds of classes",
        "Set interference.matrix too.",
        "{reason}, which come from interference",
    ),
    Refusal(
        "groups",
        UNSCORED,
        ("scheduler", "groups"),
        "a group is scored as one large server, and such a placement cannot score one",
        "Set it to none, or set another scheduler.placement.",
        "{one} cannot be combined with {placement}: {reason}",
    ),
    Refusal(
        "groups",
        "virtualization",
        ("scheduler", "groups"),
        "groups are found in the hosts' network, which a tenant cannot see",
        "Set it to none.",
    ),
    Refusal(
        "virtualization",
        "links",
        ("virtualization",),
        "nodes move between hosts, and have no network of their own",
        "With a generator, set workload.links to none.",
    ),
    Refusal(
        "virtualization",
        "elastic jobs",
        ("virtualization",),
        "a virtual cluster reserves bandwidth between its servers, and nodes have no network",
        "Set it to null.",
    ),
    Refusal(
        "elastic jobs",
        "a network that is not a tree",
        ("datacenter", "topology"),
        "a virtual cluster's bandwidth is defined only on a tree",
        "Set datacenter.topology to tree.",
    ),
    Refusal(
        "virtualization",
        "a site",
        ("virtualization",),
        "a tenant's nodes belong to no partition",
        "Set it to null, or give a data centre in place of the site.",
    ),
    Refusal(
        "virtualization",
        "slurm",
        ("virtualization",),
        "Slurm gives a job named nodes for its whole run, and tenants move pods between nodes",
        "Set it to null, or set another scheduler.dispatch and scheduler.placement.",
    ),
    Refusal(
        "slurm",
        "a pool",
        ("scheduler",),
        "Slurm chooses and promises whole nodes, and a pool has none",
        "Give the nodes in slurm.conf or as a datacenter, or set scheduler.dispatch to easy.",
    ),
    Refusal(
        "slurm",
        "elastic jobs",
        ("scheduler",),
        "Slurm gives each pod a node of its own, and an elastic job's VMs share servers",
        "Set another scheduler.dispatch and scheduler.placement.",
    ),
    Refusal(
        "a site",
        "elastic jobs",
        ("workload",),
        "an elastic job has no fixed walltime for a site's limits and reservations to go by",
        "Leave out the site.",
    ),
    Refusal(
        "shared links",
        "elastic jobs",
        ("datacenter", "sharing"),
        "an elastic job reserves its bandwidth, or shares it by the rule of its own dispatch",
        "Set it to reserved.",
    ),
    Refusal(
        "powering down",
        "virtualization",
        ("datacenter", "power_down"),
        "a host stays on for its tenants' nodes, even when those are empty",
        "Set it to null.",
    ),
    Refusal(
        "failures",
        "virtualization",
        ("failures",),
        "tenants' nodes keep their leases for the whole run, and a failed host would end them",
        "Set it to null, or keep only failures.checkpoint.",
    ),
    Refusal(
        "preemption",
        "reserve",
        ("scheduler", "preemption"),
        "that dispatch promises each request its start, and preemption would break the promise",
        "Set it to none, or set another scheduler.dispatch.",
    ),
    Refusal(
        "preemption",
        "elastic jobs",
        ("scheduler", "preemption"),
        "an elastic job is admitted with a promise of its deadline, which preemption would break",
        "Set it to none.",
    ),
)


def check_combination(uses: Collection[str], placement: str = UNSCORED) -> None:
    """Raise a FieldError if a run uses two features that cannot be combined.

    Args:
        uses: The run's features, by their names in `REFUSALS`.
        placement: How an error names the run's placement.
    """
    for one, other, key, reason, advice, template in REFUSALS:
        if one in uses and other in uses:
            cause = template.format(one=one, other=other, reason=reason, placement=placement)
            raise FieldError(key, f"{cause}. {advice}")

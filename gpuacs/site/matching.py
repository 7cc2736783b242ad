"""Matching pods to servers by their GPU models, further resources and fixed servers."""

from dataclasses import replace

import numpy as np
import polars as pl

from gpuacs.build.extras import numbered
from gpuacs.build.pod_list import PodList
from gpuacs.build.requests import pack_requests, pod_shares
from gpuacs.build.site import Mask, Partitions, Site
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import NONE, WHOLE_GPU, Status
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.state.inputs import Extras
from gpuacs.errors import quoted, suggestion
from gpuacs.site.rules import listing, with_refusals
from gpuacs.workload.arrays import Workload, firsts_of, group_sums
from gpuacs.workload.schema import of_containers, resources_of

ALL_OF = "\n"  # joins the lists of models of a pod's containers
MOST_SUGGESTED = 20  # servers' names


def of_requests(workload: Workload, flags: Mask) -> Mask:
    """Return whether any pod of each request has its flag set."""
    return group_sums(flags.astype(np.int64), workload.first_pod) > 0


def model_sets(workload: Workload, datacenter: Datacenter) -> tuple[list[str], Mask, Int32s]:
    """Return the lists of models in the order of their text, their servers, and each pod's list.

    If no server states a model, every pod has the empty list, which accepts any server.
    """
    asked, pods = of_containers(workload, "gpu_model"), int(workload.first_pod[-1])
    if asked is None or not datacenter.gpu_models or not pods:
        return [""], np.ones((1, datacenter.servers), bool), np.zeros(pods, np.int32)
    if len(asked) > pods:
        joined = pl.col("models").drop_nulls().unique().sort().str.join(ALL_OF)
        rows = pl.DataFrame({"pod": workload.pod, "models": asked})
        asked = rows.group_by("pod").agg(joined).sort("pod")["models"]
    asked = asked.fill_null("")
    texts = asked.unique().sort().to_list()
    models, model_of = np.unique(
        [each or "" for each in datacenter.gpu_models], return_inverse=True
    )
    accepts = [
        [all(model in each.split("|") for each in text.split(ALL_OF) if each) for model in models]
        for text in texts
    ]
    set_of = (asked.rank("dense") - 1).to_numpy().astype(np.int32)
    return texts, np.array(accepts)[:, model_of], set_of


def with_models(
    site: Site | None, workload: Workload, datacenter: Datacenter, notes: list[str]
) -> Site | None:
    """Keep each pod to the models that it accepts, and refuse it if no server has one."""
    asked = of_containers(workload, "gpu_model")
    if asked is None or asked.is_null().all():
        return site
    if not datacenter.gpu_models:
        notes.append("no server states its gpu_model, so the models that pods ask for are ignored")
        return site
    texts, sets, set_of = model_sets(workload, datacenter)
    site, is_unmet = site or Site(), sets.sum(axis=1) == 0
    if is_unmet.any():
        counts = np.bincount(set_of).tolist()
        unmet = [(texts[n].replace(ALL_OF, " and "), counts[n]) for n in np.flatnonzero(is_unmet)]
        notes.append(f"pods whose GPU models no server has are rejected: {listing(unmet)}")
        site = with_refusals(site, of_requests(workload, is_unmet[set_of]), Status.NO_MATCH)
    everything = np.ones((1, datacenter.servers), bool), np.zeros(workload.requests, np.int32)
    return replace(site, partitions=Partitions(*everything, sets, set_of))


def with_resources(
    site: Site | None, workload: Workload, datacenter: Datacenter, notes: list[str]
) -> tuple[Site | None, Extras | None]:
    """Count the pods' further resources, and refuse a pod that needs one which no server has."""
    pods, asked, capacities = int(workload.first_pod[-1]), list[Int64s](), list[Int64s]()
    unmet: dict[str, int] = {}
    for name, amounts in resources_of(workload).items():
        np.add.at(of_pods := np.zeros(pods, np.int64), workload.pod, amounts)
        if not of_pods.any():
            continue
        if (offered := datacenter.resources.get(name)) is not None and offered.any():
            asked.append(of_pods)
            capacities.append(offered)
        else:
            unmet[name] = int(np.count_nonzero(of_pods))
            is_refused = of_requests(workload, of_pods > 0)
            site = with_refusals(site or Site(), is_refused, Status.NO_MATCH)
    if unmet:
        named = listing(unmet.items())
        notes.append(f"pods that need a resource which no server has are rejected: {named}")
    if not asked:
        return site, None
    table = np.column_stack([np.append(0, each) for each in asked])  # kind 0 asks for nothing
    examples, kind_of = numbered(*(np.unique(each, return_inverse=True)[1] for each in table.T))
    kind, resource = np.nonzero(table[examples])
    needs = table[examples][kind, resource]
    return site, Extras(
        count=len(asked),
        capacity=np.concatenate(capacities),
        kind_of=kind_of[1:].astype(np.int32),
        first=firsts_of(np.bincount(kind, minlength=len(examples))),
        resource=resource.astype(np.int32),
        needs=needs,
        holds=needs,
    )


def pinned(workload: Workload, datacenter: Datacenter) -> Workload:
    """Fix each container that names a server to it. Raises a ValueError if there is no such one."""
    if (asked := of_containers(workload, "server")) is None:
        return workload
    known = {name: number for number, name in enumerate(datacenter.names or ())}

    def number_of(name: str) -> int:
        is_number = name.isascii() and name.isdigit() and len(name) < 10
        if name in known or (is_number and int(name) < datacenter.servers):
            return known[name] if name in known else int(name)
        advice = f"Its servers are numbered from 0 to {datacenter.servers - 1:,}."
        if known and not is_number:
            advice = suggestion(name, known)
            advice = advice if advice.endswith("?") or len(known) <= MOST_SUGGESTED else ""
        raise ValueError(f"the server {quoted(name)} is not in the data centre. {advice}".strip())

    numbers = {name: number_of(name) for name in asked.drop_nulls().unique(maintain_order=True)}
    server = asked.replace_strict(numbers, default=NONE, return_dtype=pl.Int32).to_numpy()
    np.maximum.at(of_pods := np.full(workload.first_pod[-1], NONE), workload.pod, server)
    if (clashes := np.flatnonzero((server != NONE) & (server != of_pods[workload.pod]))).size:
        request = int(np.searchsorted(workload.first_container, clashes[0], "right")) - 1
        name = quoted(workload.request_names[request])
        raise ValueError(f"the request {name} fixes the containers of one pod to two servers")
    return replace(workload, server=server)


def pod_list(workload: Workload, datacenter: Datacenter) -> PodList:
    """List a workload's pods, as a placement that expects typical pods takes them."""
    requests, share = pack_requests(workload), pod_shares(workload)[1]
    gpus, each = requests.pod_gpu, np.where(requests.pod_gpu > 0, WHOLE_GPU, 0)
    if share is not None:
        gpus, each = gpus + (share > 0), each + share
    _, sets, set_of = model_sets(workload, datacenter)
    return PodList(requests.cpu.pod_min, requests.ram.pod_min, gpus, each, set_of, sets)

"""The defaults that depend on the workload, and on a site's own files."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from gpuacs.errors import InputError
from gpuacs.formats.workloads.registry import format_of
from gpuacs.formats.workloads.trace import (
    Origin,
    file_version,
    has_elastic_jobs,
    is_batch_log,
    machine_of,
    shared_trace,
    source_of,
)
from gpuacs.scale import CORE
from gpuacs.scenario.combinations import NEEDS_NODES
from gpuacs.scenario.datacenter import SiteServers
from gpuacs.scenario.fields import errors_at
from gpuacs.scenario.generators import ElasticSettings
from gpuacs.scenario.scheduler import SchedulerSettings
from gpuacs.scenario.site import SiteSettings, from_word, spelled
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.scenario.topologies import Pool, Scalable, with_default_tree
from gpuacs.scenario.workload import TraceSettings
from gpuacs.site.rules import SiteRules
from gpuacs.storage.urls import version_among_others
from gpuacs.text.units import truth
from gpuacs.text.validation import FieldError
from gpuacs.workload.inline_frame import InlineFrame
from gpuacs.workload.reading import Machine, ReadOptions

if TYPE_CHECKING:
    from gpuacs.site.slurm import SlurmFiles

Given = dict[str, Any]  # a scenario's sections, as a user wrote them
SET_BY_SLURM = ("dispatch", "placement", "queue", "preemption")


def is_own_machine(given: Any) -> bool:
    """Tell whether a `datacenter` section names no network, and at most adjusts a log's pool."""
    if not isinstance(given, dict) or not isinstance(given.get("server", {}), dict):
        return False
    return given.get("topology", "pool") == "pool" and given.keys() <= Pool.model_fields.keys()


def names_no_servers(given: Any) -> bool:
    """Tell whether a `datacenter` section has only the keys that every kind takes."""
    return isinstance(given, dict) and given.keys() <= Scalable.model_fields.keys()


def pool_of_log(given: Given, log: TraceSettings, machine: Machine | None) -> Given:
    """Return the `datacenter` section of a batch log's own machine, with `given` set over it."""
    server = given.get("server", {})
    if not machine and not {"cpu", "gpu"} <= server.keys():
        machine = machine_of(log.trace, log.options())
    if machine is None and "cpu" not in server:
        raise InputError(
            f"{log.trace} states no machine size (MaxProcs or MaxNodes in SWF, nb_res in Batsim, "
            "the Start times in sacct). Give its processors as datacenter.server.cpu."
        )
    size = {"cpu": machine.cores, "gpu": machine.gpus} if machine else {}
    return given | {"topology": "pool", "server": size | {"ram": 0} | server}


def is_elastic(workload: object) -> bool:
    """Tell whether a workload has elastic jobs."""
    if isinstance(workload, TraceSettings):
        return has_elastic_jobs(workload.trace, workload.options())
    return isinstance(workload, ElasticSettings)


@lru_cache(maxsize=16)
def inferred_site(
    origin: Origin, options: ReadOptions, as_one_machine: bool, _version: object
) -> SiteRules | None:
    """Infer a log's site, once for all the configurations of a study. It needs recorded starts."""
    from gpuacs.site.inference import infer

    trace = shared_trace(origin, options)
    starts, machine = trace.workload.recorded_start, trace.machine
    if starts is None or (starts < 0).all():
        return None
    return infer(trace.workload, machine and (machine.cores * CORE, machine.gpus), as_one_machine)


def stamp_of(log: TraceSettings) -> object:
    """Return a value that changes when a trace's files do."""
    is_frame, source = isinstance(log.trace, InlineFrame), source_of(log.trace)
    return None if is_frame else tuple(map(file_version, source.each))


def site_of_log(log: TraceSettings, as_one_machine: bool) -> SiteRules | None:
    return inferred_site(log.trace, log.options(), as_one_machine, stamp_of(log))


def set_over(inferred: Given, given: Given) -> Given:
    """Set a user's `site` over an inferred one. Partitions are merged key by key."""
    site = inferred | given | {"infer": False}
    if isinstance(changes := given.get("partitions"), dict):
        site["partitions"] = partitions = inferred["partitions"] | changes
        for name, new in changes.items():
            old = inferred["partitions"].get(name, {})
            if isinstance(new, dict) and ("shares" in new) == ("shares" in old):
                partitions[name] = old | new
    return site


def with_site(given: Given, workload: object, is_log: bool, has_conf: bool) -> Given:
    """Infer the site if that is asked for or is the default, and validate its section."""
    datacenter, machine = given.get("datacenter", {}), None
    with errors_at("site"):
        site = from_word(given.get("site", {}))
        site = site.model_dump(exclude_unset=True) if isinstance(site, SiteSettings) else site
        if not isinstance(site, dict):
            return given | {"site": site and SiteSettings.model_validate(site)}
        with errors_at("infer"):
            is_asked = truth(site.get("infer", False))
    is_open = names_no_servers(datacenter) and not has_conf and not given.get("virtualization")
    rules = None
    if isinstance(log := workload, TraceSettings):
        is_default = is_log and is_open and "infer" not in site
        if is_asked or (
            is_default and format_of(source_of(log.trace), log.options()).name == "sacct"
        ):
            rules = site_of_log(log, not is_open)
    if is_asked and not rules:
        raise FieldError(("site",), "can be inferred only from a trace that has recorded starts")
    if rules:
        inferred = spelled(rules)
        is_named = isinstance(own := site.get("partitions"), dict) and any(
            name in rules.partitions or (isinstance(each, dict) and "shares" in each)
            for name, each in own.items()
        )
        if not is_open or (is_log and len(rules.machines) == 1 and not is_named):
            (cpu, _, gpu), *_ = rules.machines.values()
            inferred["partitions"], machine = {}, Machine(-(-cpu // CORE), gpu)
        site = set_over(inferred, site) if site.keys() - {"infer"} or any(inferred.values()) else {}
    if machine and is_open and isinstance(log, TraceSettings):
        given = given | {"datacenter": pool_of_log(datacenter, log, machine)}
    with errors_at("site"):
        settings = SiteSettings.model_validate(site | {"infer": False}) if site else None
    return given | {"site": settings.as_inferred() if settings and rules else settings}


READ_FILES: dict[object, tuple["SlurmFiles", object]] = {}  # each with the versions of its files


def slurm_files(settings: SlurmSettings) -> "SlurmFiles":
    """Read Slurm's files, unless they are unchanged since they were last read."""
    from gpuacs.site.slurm import SlurmFiles

    def versions(files: SlurmFiles) -> object:
        return [version_among_others(each) for each in files.paths]

    files, stamp = READ_FILES.get(settings.files, (None, None))
    if files is None or stamp != versions(files):
        files = SlurmFiles.read(settings.files)
        READ_FILES[settings.files] = files, versions(files)
    return files


def filled_in(scheduler: SchedulerSettings, defaults: dict[str, str]) -> SchedulerSettings:
    """Fill in the keys that the user did not give, without marking them as set."""
    given = scheduler.model_fields_set | ({"queue"} if scheduler.priority else set())
    values = dict(scheduler) | {key: each for key, each in defaults.items() if key not in given}
    return scheduler.model_construct(scheduler.model_fields_set, **values)


def with_defaults_of_slurm(
    scheduler: SchedulerSettings, slurm: SlurmSettings, is_pool: bool
) -> SchedulerSettings:
    """Fill in the policies that Slurm's files imply. If all are given, no file is read.

    Slurm's passes need nodes, so a pool keeps its dispatch and takes only the priorities.
    """
    from gpuacs.site.slurm import SlurmSite

    if scheduler.model_fields_set.issuperset(SET_BY_SLURM):
        return scheduler
    try:
        implied = SlurmSite(slurm_files(slurm), slurm).scheduler_defaults()
    except FieldError:
        raise
    except InputError as error:
        raise FieldError(("slurm",), str(error)) from None
    return filled_in(scheduler, implied | ({"dispatch": scheduler.dispatch} if is_pool else {}))


@lru_cache(maxsize=16)
def policies_of_manifests(origin: Origin, options: ReadOptions, _version: object) -> dict[str, str]:
    if format_of(source_of(origin), options).name != "kubernetes":
        return {}
    from gpuacs.site.kubernetes import scheduler_defaults

    trace = shared_trace(origin, options)
    return scheduler_defaults(trace.manifests, trace.workload)


def with_defaults_of_kubernetes(
    scheduler: SchedulerSettings, trace: TraceSettings
) -> SchedulerSettings:
    """Fill in Kubernetes' own policies for manifests, but none that the given keys rule out."""
    given = scheduler.model_fields_set
    if given.issuperset(("placement", "queue", "preemption")):
        return scheduler
    try:
        implied = dict(policies_of_manifests(trace.trace, trace.options(), stamp_of(trace)))
    except InputError:
        return scheduler  # reading it tells why
    if "weights" in given or scheduler.groups != "none":
        implied.pop("placement", None)
    if scheduler.dispatch == "reserve" or scheduler.queue == "las":
        implied.pop("preemption", None)
    return filled_in(scheduler, implied)


def with_datacenter(given: Given, workload: object, is_log: bool, has_conf: bool) -> Given:
    """Choose the kind of data centre: a site's own servers, a log's pool, or elastic jobs' tree."""
    datacenter, site = given.get("datacenter", {}), given["site"]
    if has_conf or (site and site.partitions and names_no_servers(datacenter)):
        with errors_at("datacenter"):
            return given | {"datacenter": SiteServers.model_validate(datacenter)}
    if is_log and isinstance(workload, TraceSettings) and is_own_machine(datacenter):
        return given | {"datacenter": pool_of_log(datacenter, workload, None)}
    return given | {"datacenter": with_default_tree(datacenter)} if is_elastic(workload) else given


def refuse_failing_pool(given: Given) -> None:
    """Refuse a node's MTBF on a log's own machine, unless the user has asked for a pool by name."""
    datacenter, failures = given.get("datacenter", {}), given.get("failures")
    mtbf = failures.get("mtbf") if isinstance(failures, dict) else getattr(failures, "mtbf", None)
    if mtbf and is_own_machine(datacenter) and "topology" not in datacenter:
        whole = "To let it fail as a whole, set datacenter.topology to pool."
        raise FieldError(("failures", "mtbf"), f"is that of one node, {NEEDS_NODES} {whole}")


def with_defaults(given: Given, workload: object) -> Given:
    """Fill in the defaults that depend on other sections.

    A batch log runs on its own site under easy, and elastic jobs on a tree under locality. Slurm's
    files give the servers and the policies.
    """
    is_log = isinstance(workload, TraceSettings) and is_batch_log(
        workload.trace, workload.options()
    )
    with errors_at("slurm"):
        slurm = None if given.get("slurm") is None else SlurmSettings.model_validate(given["slurm"])
    has_conf = bool(slurm and slurm.conf)
    if is_log and not has_conf:
        refuse_failing_pool(given)
    given = with_site(given | {"slurm": slurm}, workload, is_log, has_conf)
    given = with_datacenter(given, workload, is_log, has_conf)
    try:
        scheduler = SchedulerSettings.model_validate(given.get("scheduler", {}))
    except ValueError:
        return given  # the field's own validation reports the error
    is_batch = is_log or bool(given["site"] and given["site"].partitions)
    scheduler = scheduler.with_defaults(is_batch, is_elastic(workload))
    if isinstance(workload, TraceSettings) and not (is_log or given.get("virtualization")):
        scheduler = with_defaults_of_kubernetes(scheduler, workload)
    if getattr(workload, "fill", None):
        scheduler = filled_in(scheduler, {"dispatch": "immediate"})
    if slurm:
        datacenter = given.get("datacenter")
        shape = datacenter.get("topology") if isinstance(datacenter, dict) else None
        is_pool = shape == "pool" or isinstance(datacenter, Pool | SiteServers)
        scheduler = with_defaults_of_slurm(scheduler, slurm, is_pool and not has_conf)
    return given | {"scheduler": scheduler}

"""All that a run reads and writes, as records of scalars and flat arrays.

The records of a part that a run does not use are blank: their arrays are empty.
"""

from gpuacs.engine.codes import NONE, Stop
from gpuacs.engine.language import Float64s
from gpuacs.engine.state import failures, gpus, inputs, queue, rules, running, schedule, slurm
from gpuacs.engine.state.energy import Energy
from gpuacs.engine.state.flows import Flows
from gpuacs.engine.state.gpu_scores import GpuScores
from gpuacs.engine.state.kubernetes import Kubernetes
from gpuacs.engine.state.learning import Ensemble, Episode
from gpuacs.engine.state.own import Labels, Usage
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.state.scratch import Scratch
from gpuacs.engine.state.setup import Arrivals, Generator, Measures, Setup
from gpuacs.records import record


@record
class World:
    parts: int  # those of the engine that it needs
    cluster: inputs.Cluster
    extras: inputs.Extras
    devices: gpus.Devices
    typical: gpus.TypicalPods
    groups: inputs.Groups
    hierarchy: inputs.Hierarchy
    tree: inputs.TreeLayout
    requests: inputs.Requests
    options: inputs.ElasticOptions
    labels: Labels
    policy: inputs.Policy
    index_settings: inputs.QueueIndexSettings
    generator: Generator
    setup: Setup

    arrivals: Arrivals
    measures: Measures
    energy: Energy
    fill: gpus.FillCurve
    live: FreeResources
    allocations: schedule.Allocations
    logs: schedule.Logs
    timeline: schedule.Timeline
    schedule: schedule.Schedule

    queue_index: queue.QueueIndex
    tenants: queue.Tenants
    backfill: queue.Backfill
    reservations: queue.Reservations
    elastic_pass: queue.ElasticPass
    host: queue.HostMessage
    episode: Episode
    ensemble: Ensemble
    usage: Usage
    queue: queue.Queue

    holds: rules.Holds
    limits: rules.LimitUse
    closures: rules.ClosureState
    fair_share: rules.FairShare
    preemption: rules.PreemptionRules
    service: rules.ServiceLevels
    gpu_scores: GpuScores
    kubernetes: Kubernetes
    node_choice: slurm.NodeChoice
    passes: slurm.SlurmState

    finishes: running.Heap
    progress: running.Progress
    interference: running.InterferenceState
    link_shares: running.LinkShares
    nodes: running.TenantNodes
    provider: running.Provider
    meter: running.HostMeter
    flows: Flows
    stranding: gpus.Stranding
    outages: failures.Outages
    restarts: failures.Restarts
    sleep: failures.Sleep

    scratch: Scratch
    failed_call: Float64s  # the arguments with which a user's compiled function failed
    now: int = 0
    arrived: int = 0
    expired: int = 0  # how far `arrivals.expiring` has been read
    candidate: int = NONE
    done: int = Stop.NOT_YET
    is_set_up: int = 0

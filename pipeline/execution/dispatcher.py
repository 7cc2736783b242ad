"""Sending batches of runs to Ray: a task for each core, and an actor for each GPU.

Ray places the tasks and actors, replaces their processes, and kills those that we cancel. This
module decides the size of each batch, and what becomes of a batch that does not finish.
"""

import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from time import monotonic, sleep
from typing import Any

import ray
from ray.exceptions import RayError, TaskUnschedulableError

from gpuacs.errors import InputError
from gpuacs.scenario.model import Scenario
from pipeline.errors import PipelineError
from pipeline.execution import remote
from pipeline.execution.batches import PLACEMENT_SECONDS, GpuActor, RemoteBatch
from pipeline.execution.nodes import Nodes, cause_of, selector
from pipeline.execution.pace import GPU_BATCH, CorePace, GpuPace, Load
from pipeline.execution.run_queue import MAX_DEATHS, RunQueue
from pipeline.execution.runner import FEWEST_FOR_A_GPU, Outcome, WorkerSettings
from pipeline.execution.scaling import Scaler
from pipeline.execution.stall import StallWarning
from pipeline.execution.worker import WorkerReport

log = logging.getLogger("gpuacs")

CHECK_SECONDS = 1.0  # between checks of the nodes and of overdue batches
SILENCE_SECONDS = 120.0  # past the time limit, after which a silent worker counts as dead
FIRST_GPU_SECONDS = 900.0  # that `gpu` waits for an autoscaler to add one

Finished = list[tuple[int, Outcome]]


class Dispatcher:
    """Keeps one batch in flight for each core or GPU, on at most `workers` of them.

    Under `auto`, cores that run out of work repeat what a GPU is still doing. Both give the same
    results, so the first to answer counts, and the sweep never waits for a slow GPU.
    """

    scenario_of: Callable[[int], Scenario]

    def __init__(
        self, backend: str, workers: int | None, is_timing: bool, may_grow: bool = True
    ) -> None:
        if ray.util.client.ray.is_connected():  # type: ignore[no-untyped-call]
            raise InputError("address: a sweep cannot use Ray Client. Run it on a cluster's node.")
        self.backend, self.max_workers = backend, workers or sys.maxsize
        self.is_timing = is_timing  # then a core's result cannot stand in for a GPU's
        ray.cloudpickle.register_pickle_by_value(remote)  # type: ignore[no-untyped-call]
        self.task: Any = ray.remote(max_retries=0)(remote.run_batch)  # RunQueue does the retries
        self.actor_class: Any = ray.remote(num_cpus=1, num_gpus=1)(remote.GpuWorker)
        self.nodes, self.stall = Nodes(backend), StallWarning()
        self.core_pace = CorePace()
        self.gpu_paces: dict[str | None, GpuPace] = defaultdict(GpuPace)  # by node
        self.gpu_fault = "Ray finds no GPU"
        self.actors: list[GpuActor] = []
        self.batches: dict[Any, RemoteBatch] = {}  # by the stream of their progress
        self.queue, self.keep_actors = RunQueue([]), False
        self.finished: Finished = []
        self.scaler, self.began_at = Scaler(self.nodes, self.max_workers, may_grow), monotonic()
        self.lost: dict[str, list[RemoteBatch]] = defaultdict(list)  # by their nodes

    def run(
        self,
        runs: Any,
        scenario_of: Callable[[int], Scenario],
        new_settings: WorkerSettings | None,
        keep_actors: bool,
    ) -> Iterator[Finished]:
        """Do some runs, and yield their outcomes as they come, or an empty list every second.

        Args:
            runs: The runs' numbers, in the order to do them.
            scenario_of: Makes a run's scenario, which happens only when the run is sent.
            new_settings: Needed in the first call. None keeps those of the call before.
            keep_actors: Whether idle actors wait for a later call, instead of freeing their GPUs.
        """
        if new_settings:
            self.close()
            self.settings, self.time_limit = ray.put(new_settings), new_settings.time_limit
        self.queue, self.scenario_of, self.keep_actors = RunQueue(runs), scenario_of, keep_actors
        self.scaler.round_runs = len(runs) if keep_actors else None
        self.stall.reset()
        check_at = 0.0
        while self.queue.unfinished:
            if monotonic() >= check_at:
                self.check_cluster()
                check_at = monotonic() + CHECK_SECONDS
            self.send_batches()
            yield self.take_finished()
            self.check_can_go_on()
            for call in ready_among([*self.nodes.preparing, *self.batches]):
                if call in self.batches:
                    self.receive(call)
                else:
                    self.nodes.finish_preparing(call)
        yield self.take_finished()

    def close(self) -> None:
        """Cancel all batches, stop all actors, and ask for no more nodes."""
        self.scaler.ask(0, 0)
        for stream in list(self.batches):
            self.cancel(stream)
        for actor in list(self.actors):
            self.stop_actor(actor)

    def take_finished(self) -> Finished:
        finished, self.finished = self.finished, []
        return finished

    # Sending

    def send_batches(self) -> None:
        """Give a batch to every idle actor and every free core."""
        for actor in self.idle_actors():
            self.feed(actor)
        self.start_actors()
        just_now = monotonic() - PLACEMENT_SECONDS
        if any(
            b.actor and not b.actor.node and b.sent_at > just_now for b in self.batches.values()
        ):
            return  # or tasks would take the core that the new actor needs
        allowed, in_flight = self.nodes.usable(), sum(not b.actor for b in self.batches.values())
        for _ in range(self.task_slots() - in_flight):
            if runs := self.take_for_core():
                self.send(RemoteBatch(runs, self.queue, allowed))

    def send(self, batch: RemoteBatch) -> None:
        if batch.actor:
            batch.actor.is_busy, function = True, batch.actor.handle.run_batch
        else:
            function = self.task.options(label_selector=selector(batch.allowed))
        scenarios = [self.scenario_of(run) for run in batch.runs]
        self.batches[function.remote([self.settings], scenarios, batch.on_gpu)] = batch

    def working_actors(self) -> list[GpuActor]:
        """Return the actors that can run something.

        Under `gpu`, the others keep holding their broken GPUs, so that Ray gives those to no other.
        """
        return [actor for actor in self.actors if actor.has_gpu or self.backend != "gpu"]

    def idle_actors(self) -> list[GpuActor]:
        return [actor for actor in self.working_actors() if not actor.is_busy]

    def task_slots(self) -> int:
        """Return how many tasks should be in flight: one for each core that no actor holds."""
        cores = 0 if self.backend == "gpu" else min(self.max_workers, self.nodes.cores())
        return max(0, cores - sum(bool(actor.node) for actor in self.actors))

    def fair_share(self, runs: int) -> int:
        """Return one worker's part of these runs, leaving a part for those that are starting."""
        return -(-runs // max(1, min(self.max_workers, self.nodes.expected_workers())))

    def take_for_core(self) -> list[int]:
        size = min(self.core_pace.batch_size, self.fair_share(len(self.queue)))
        return self.queue.take_for_core(size)

    def take_for_gpu(self, actor: GpuActor) -> list[int]:
        """Return the runs that an actor's GPU should do next, if any."""
        if self.backend == "gpu":
            return self.queue.take(min(GPU_BATCH, self.fair_share(self.queue.waiting)))
        on_gpus = [len(batch.runs) for batch in self.batches.values() if batch.on_gpu]
        gpus = len(on_gpus) + sum(each.has_gpu for each in self.idle_actors())
        other_cores, rate = self.task_slots() + len(self.actors) - gpus, self.core_pace.rate
        load = Load(self.queue.waiting, sum(on_gpus), gpus, other_cores * (rate or 0), rate)
        size = self.gpu_paces[actor.node].batch_size(load, monotonic()) if actor.has_gpu else 0
        return self.queue.take(size) if size else []

    def feed(self, actor: GpuActor) -> None:
        """Give an actor a batch for its GPU or else for its core, or stop it if there is none."""
        runs = self.take_for_gpu(actor)
        on_gpu = len(runs) >= (1 if self.backend == "gpu" else FEWEST_FOR_A_GPU)
        if on_gpu and self.backend == "auto":
            self.queue.share(runs)
        if runs := runs or self.take_for_core():
            self.send(RemoteBatch(runs, self.queue, frozenset(), actor, on_gpu))
        elif not self.keep_actors:
            self.stop_actor(actor)

    def start_actors(self) -> None:
        """Start an actor for each GPU that has none, as far as there is work for it."""
        if self.backend == "auto" and self.queue.waiting < FEWEST_FOR_A_GPU:
            return
        starting = sum(not batch.runs for batch in self.batches.values())
        wanted = min(
            self.nodes.gpus() - len(self.actors),
            self.max_workers - len(self.working_actors()),
            len(self.queue) - starting,
        )
        for _ in range(wanted):
            allowed = self.nodes.usable(for_gpus=True)
            actor = GpuActor(self.actor_class.options(label_selector=selector(allowed)).remote())
            self.actors.append(actor)
            self.send(RemoteBatch([], self.queue, allowed, actor))

    def stop_actor(self, actor: GpuActor) -> None:
        ray.kill(actor.handle)
        self.actors.remove(actor)

    # Receiving

    def receive(self, stream: Any) -> None:
        """Handle a batch's next report, or its end."""
        batch = self.batches[stream]
        try:
            progress: WorkerReport = ray.get(next(stream))
        except StopIteration:
            del self.batches[stream]
            batch.queue.put_back(self.unshared(batch, batch.runs))
            if batch.actor:
                batch.actor.is_busy = False
        except TaskUnschedulableError:  # its nodes have gone before it started
            self.withdraw(stream)
        except RayError as error:
            self.handle_death(stream, cause_of(error))
        else:
            if not self.nodes.check_installation(progress.node, progress.installation):
                self.withdraw(stream)  # the source has changed since the node was prepared
                return
            self.record(batch, progress)
            if progress.is_stuck:
                self.withdraw(stream)

    def record(self, batch: RemoteBatch, progress: WorkerReport) -> None:
        self.scaler.record(batch, len(progress.outcomes))
        batch.node, batch.heard_at = progress.node, monotonic()
        if batch.runs:
            self.stall.reset()
        if batch.actor:
            batch.actor.node = progress.node
        if batch.actor and progress.gpu_fault:
            batch.actor.has_gpu, self.gpu_fault = False, progress.gpu_fault
            fallback = "" if self.backend == "gpu" else ", and its actor uses a core"
            address = self.nodes.address(batch.node)
            log.warning("A GPU is left out%s. At %s, %s", fallback, address, self.gpu_fault)
        if not progress.outcomes:
            return
        self.finish(batch, progress.outcomes)
        if not batch.on_gpu:
            self.core_pace.record(batch.reported, progress.seconds, len(self.batches))
        elif not progress.gpu_fault:
            self.nodes.record_gpu_success(progress.node)
            ok = [each.engine_seconds or 0 for each in progress.outcomes if not each.error]
            now, pace = monotonic(), self.gpu_paces[batch.node]
            pace.record(batch.reported, len(ok), now - batch.sent_at, max(ok, default=0), now)

    def finish(self, batch: RemoteBatch, outcomes: list[Outcome]) -> None:
        """Accept the outcomes of a batch's next runs. A GPU's timeouts go to the cores instead."""
        timed_out = []
        for run, outcome in zip(batch.runs, outcomes, strict=False):
            if outcome.is_gpu_timeout and not self.is_timing:
                timed_out.append(run)
            elif batch.queue.finish(run):
                self.finished.append((run, outcome))
        batch.queue.put_back_for_cores(self.unshared(batch, timed_out))
        batch.runs, batch.reported = batch.runs[len(outcomes) :], batch.reported + len(outcomes)

    def unshared(self, batch: RemoteBatch, runs: list[int]) -> list[int]:
        """Return those of a batch's runs that no core has taken over, and stop offering them."""
        return batch.queue.unshare(runs) if batch.on_gpu and self.backend == "auto" else runs

    # Faults

    def cancel(self, stream: Any) -> RemoteBatch:
        """Cancel a batch, killing its worker if it has one."""
        batch = self.batches.pop(stream)
        if batch.actor:
            self.stop_actor(batch.actor)
        else:
            ray.cancel(stream, force=True)
        return batch

    def withdraw(self, stream: Any) -> None:
        """Cancel a batch and queue its runs again, without counting a death against them."""
        batch = self.cancel(stream)
        batch.queue.put_back(self.unshared(batch, batch.runs))

    def handle_death(self, stream: Any, cause: str) -> None:
        batch = self.cancel(stream)
        # Under `gpu` nothing else could do the runs, so only a death at the start counts.
        is_starting = not batch.runs and not batch.reported
        if batch.node and (is_starting or (batch.on_gpu and self.backend == "auto")):
            self.nodes.record_gpu_death(batch.node, cause)
        if batch.runs:
            log.info("A worker at %s was lost: %s", self.nodes.address(batch.node), cause)
        batch.runs = self.unshared(batch, batch.runs)
        if batch.queue.retry(batch.runs):
            self.lost[batch.node or ""].append(batch)
        else:
            error = f"its worker died {MAX_DEATHS} times. The last time: {cause}"
            self.finish(batch, [Outcome("failed", error)])

    def check_cluster(self) -> None:
        """Ask for nodes and take up new ones, give up on overdue batches, and warn of a stall."""
        self.nodes.refresh()
        self.nodes.prepare_new(self.settings)
        self.scaler.update(self.queue, self.batches.values())
        for node in self.lost.keys() & self.nodes.removed:  # no run was to blame
            for batch in self.lost.pop(node):
                batch.queue.deaths.subtract(batch.runs)
        for actor in [a for a in self.actors if not a.is_busy and a.node not in self.nodes.alive]:
            self.stop_actor(actor)
        for stream, batch in list(self.batches.items()):
            silence = monotonic() - batch.heard_at
            is_overdue = self.time_limit and silence > self.time_limit + SILENCE_SECONDS
            if batch.node:
                if is_overdue:
                    self.handle_death(stream, "it stopped answering")
            elif is_overdue or (silence > PLACEMENT_SECONDS and self.has_new_place(batch)):
                self.withdraw(stream)
        self.stall.warn_if_due(self.stall_cause())

    def has_new_place(self, batch: RemoteBatch) -> bool:
        """Return whether a batch that waits for Ray could start elsewhere, if it were sent anew."""
        if batch.actor and batch.actor.node:
            return False
        has_new_nodes = bool(self.nodes.usable(for_gpus=bool(batch.actor)) - batch.allowed)
        return has_new_nodes or bool(batch.runs and self.idle_actors())

    def stall_cause(self) -> str:
        started = [batch for batch in self.batches.values() if batch.node]
        if any(batch.runs for batch in started):
            return "the workers do not answer"
        if started or self.nodes.preparing:
            return "workers are starting, and may be compiling the engine"
        lack = f"the cluster has no free {'GPU' if self.backend == 'gpu' else 'core'}"
        hope = "has added one yet" if self.scaler.may_grow else "to add one"
        return f"{lack}, and no autoscaler {hope}"

    def check_can_go_on(self) -> None:
        """Raise if the cluster has only broken GPUs or nodes that are left out, or gets no GPU."""
        if self.batches or self.nodes.preparing or not self.queue.unfinished:
            return
        if self.actors:
            raise InputError(f"backend: gpu cannot be used: {self.gpu_fault}")
        if self.backend == "gpu" and not self.nodes.has_had_any:
            if not self.scaler.may_grow:
                raise InputError(f"backend: gpu cannot be used: {self.gpu_fault}")
            if monotonic() > self.began_at + FIRST_GPU_SECONDS:
                cause = f"no autoscaler has added one in {FIRST_GPU_SECONDS / 60:.0f} minutes"
                raise InputError(f"backend: gpu cannot be used: {self.gpu_fault}, and {cause}")
        if reasons := [
            why for node, why in self.nodes.left_out.items() if node in self.nodes.alive
        ]:
            raise PipelineError(f"No node is left to run on: {reasons[-1]}")


def ready_among(calls: list[Any]) -> list[Any]:
    """Return all the calls that have something to report, after waiting briefly for one."""
    if not calls:
        sleep(CHECK_SECONDS / 4)
        return []
    ray.wait(calls, timeout=CHECK_SECONDS / 4)
    return list(ray.wait(calls, num_returns=len(calls), timeout=0)[0])

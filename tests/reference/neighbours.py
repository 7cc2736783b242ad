"""Interference and migrations, with everything worked out afresh each time that it is needed."""

from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from math import ceil, floor, inf

import numpy as np

FULL = 2**20
QUEUE_KEYS = {
    "fcfs": lambda job: job.submit,
    "spf": lambda job: job.walltime,
    "edf": lambda job: job.deadline,
}


@dataclass(eq=False)
class Pod:
    """Its containers are alike but for their classes."""

    classes: list
    low: int  # the CPU of each container
    high: int
    usage: int
    ram: int
    job: "Job" = None
    number: int = 0
    node: int = None
    cpu: int = 0
    started_on: int = None
    resumes: int = 0

    @property
    def demand(self):
        return min(self.cpu, self.usage * len(self.classes))

    @property
    def memory(self):
        return self.ram * len(self.classes)


@dataclass(eq=False)
class Job:
    name: str
    submit: int
    walltime: int
    runtime: int
    deadline: float
    pods: list
    tenant: int = 0
    start: int = None
    finish: int = None
    rejection: tuple = None
    left: int = 0
    since: int = 0
    speed: int = FULL

    def book(self, now):
        if now > self.since:
            self.left, self.since = self.left - (now - self.since) * self.speed // FULL, now

    @property
    def due(self):
        return self.since + ceil(Fraction(self.left * FULL, self.speed))


@dataclass
class Cluster:
    """Identical servers under interference. A subclass makes them the nodes of tenants."""

    jobs: list
    servers: int  # of each tenant
    cpu: int
    ram: int
    placement: str
    queue: str
    dispatch: str
    seed: int
    matrix: dict = None
    tenants: int = 1
    now: int = 0
    placed: list = field(default_factory=list)
    waiting: list = field(default_factory=list)
    running: list = field(default_factory=list)
    turn: dict = field(default_factory=dict)

    def on(self, node):
        return [pod for pod in self.placed if pod.node == node]

    def free(self, node):
        return self.cpu - sum(pod.cpu for pod in self.on(node))

    def fits(self, pod, node):
        others = self.on(node)
        pairs = [(a, b) for other in others for a in other.classes for b in pod.classes]
        has_ram = pod.memory + sum(other.memory for other in others) <= self.ram
        return pod.cpu <= self.free(node) and has_ram and not any(self.clash(*p) for p in pairs)

    def clash(self, a, b):
        return a and b and 0 in (self.matrix[a][b], self.matrix[b][a])

    def speeds(self, pod, together):
        beside = [b for other in together if other.job is not pod.job for b in other.classes if b]
        costs = [
            sum(round((1 / Fraction(self.matrix[a][b]) - 1) * 2**24) for b in beside)
            for a in pod.classes
            if a
        ]
        return [floor(FULL / (1 + Fraction(cost, 2**24))) for cost in costs]

    def speed(self, pod):
        return min(self.speeds(pod, self.on(pod.node)), default=FULL)

    def affinity(self, together):
        speeds = [speed for pod in together for speed in self.speeds(pod, together)]
        return sum(speeds) // len(speeds) if speeds else FULL

    def own_nodes(self, job):
        return range(job.tenant * self.servers, (job.tenant + 1) * self.servers)

    def choose(self, pod):
        feasible = [node for node in self.own_nodes(pod.job) if self.fits(pod, node)]
        if not feasible:
            return None
        bits = np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=(16,)))
        drawn = feasible[(int(bits.random_raw(pod.number + 1)[-1]) >> 11) * len(feasible) >> 53]
        keys = {
            "first_fit": lambda node: 0,
            "best_fit": self.free,  # for pods that need no memory
            "worst_fit": lambda node: -self.free(node),
            "affinity": lambda node: -self.affinity([*self.on(node), pod]),
            "round_robin": lambda node: node <= self.turn.get(pod.job.tenant, -1),
            "random": lambda node: node != drawn,
        }
        self.turn[pod.job.tenant] = node = min(feasible, key=keys[self.placement])
        return node

    def place(self, job):
        before = list(self.placed), dict(self.turn)
        for pod in job.pods:
            pod.cpu = pod.low * len(pod.classes)
            pod.node = self.choose(pod)
            if pod.node is None:
                self.placed, self.turn = before
                return False
            self.placed.append(pod)
        for pod in job.pods:
            steps = [(10 * pod.high - j * (pod.high - pod.low)) // 10 for j in range(11)]
            sums = [step * len(pod.classes) for step in steps]
            pod.cpu = max(cpu for cpu in sums if cpu <= pod.cpu + self.free(pod.node))
            pod.started_on = pod.node
        return True

    def start(self, job):
        job.start, job.since, job.left = self.now, self.now, min(job.runtime, job.walltime)
        self.waiting.remove(job)
        self.running.append(job)

    def reject(self, job, reason):
        job.rejection = reason, self.now
        self.waiting.remove(job)

    def arrive(self, job):
        self.waiting.append(job)
        cpus, rams = ([getattr(p, n) * len(p.classes) for p in job.pods] for n in ("low", "ram"))
        pairs = [(a, b) for p in job.pods for i, a in enumerate(p.classes) for b in p.classes[:i]]
        if any(
            max(n) > size or sum(n) > size * self.servers
            for n, size in ((cpus, self.cpu), (rams, self.ram))
        ):
            self.reject(job, "too_large")
        elif job.deadline - job.walltime < self.now:
            self.reject(job, "deadline")
        elif any(self.clash(*pair) for pair in pairs):
            self.reject(job, "unplaceable")

    def serve(self, tenant):
        own = [job for job in self.waiting if job.tenant == tenant]
        for job in sorted(own, key=QUEUE_KEYS[self.queue]):
            if self.place(job):
                self.start(job)
            elif self.dispatch == "immediate":
                self.reject(job, "no_server")
            elif all(other.tenant != tenant for other in self.running):
                self.reject(job, "unplaceable")
            elif self.dispatch == "strict":
                return

    def instant(self, coming):
        """One pass. Returns whether another is due at the same time."""
        for job in [job for job in self.running if job.due == self.now]:
            job.finish = self.now
            self.running.remove(job)
            self.placed = [pod for pod in self.placed if pod.job is not job]
        while coming and coming[0].submit == self.now:
            self.arrive(coming.pop(0))
        for tenant in range(self.tenants):
            self.serve(tenant)
        late = [job for job in self.waiting if job.deadline - job.walltime <= self.now]
        for job in late:
            self.reject(job, "deadline")
        return late or any(job.due == self.now for job in self.running)

    def run(self):
        coming, numbers = list(self.jobs), count()
        for number, job in enumerate(self.jobs):
            job.tenant = number % self.tenants
            for pod in job.pods:
                pod.job, pod.number = job, next(numbers)
        while coming or self.running:
            times = [job.due for job in self.running] + [job.submit for job in coming[:1]]
            self.now = min(times + [job.deadline - job.walltime for job in self.waiting] + [inf])
            while self.instant(coming):
                pass
            for job in self.running:
                if (speed := min(map(self.speed, job.pods))) != job.speed:
                    job.book(self.now)
                    job.speed = speed
        return self


@dataclass
class Cloud(Cluster):
    hosts: list = None  # the CPU of each
    ratio: Fraction = 1
    packed: bool = False
    migration: str = "none"
    penalty: int = 0
    host_of: dict = field(default_factory=dict)
    resumes: dict = field(default_factory=dict)  # of nodes
    arriving: list = field(default_factory=list)  # pods that are placed, but not yet on a host
    moves: list = field(default_factory=list)
    outcomes: list = field(default_factory=list)

    def __post_init__(self):
        nodes = list(range(self.tenants * self.servers))
        for node in sorted(nodes, key=lambda node: node % self.servers) if self.packed else nodes:
            vacant = [host for host in range(len(self.hosts)) if self.is_vacant(host)]
            emptiest = min(vacant, key=lambda h: Fraction(len(self.guests(h)), self.hosts[h]))
            self.host_of[node] = vacant[0] if self.packed else emptiest

    def guests(self, host):
        return [node for node, its in self.host_of.items() if its == host]

    def is_vacant(self, host):
        return (len(self.guests(host)) + 1) * self.cpu <= self.ratio * self.hosts[host]

    def load(self, node):
        return sum(pod.demand for pod in self.on(node) if pod not in self.arriving)

    def room(self, host):
        return self.hosts[host] - sum(map(self.load, self.guests(host)))

    def speed(self, pod):
        """The level is where the pods' shares add up to the host: the greatest of its bounds."""
        host = self.host_of[pod.node]
        if self.room(host) >= 0 or not pod.demand:
            return FULL
        pods = [each for node in self.guests(host) for each in self.on(node) if each.demand]
        pods.sort(key=lambda each: Fraction(each.demand, each.cpu))
        level = max(
            Fraction(
                self.hosts[host] - sum(p.demand for p in pods[:n]), sum(p.cpu for p in pods[n:])
            )
            for n in range(len(pods))
        )
        return (
            FULL if pod.demand <= level * pod.cpu else floor(level * FULL) * pod.cpu // pod.demand
        )

    def pause(self, pod, until):
        pod.resumes = max(until, self.resumes.get(pod.node, 0))
        if pod.resumes > max(self.now, pod.job.since):
            pod.job.book(self.now)
            pod.job.since = pod.resumes

    def record(self, name, source, target, host, cpu, ram):
        pause = ceil(Fraction(ram * self.penalty, 4 * 10**9))
        self.moves.append((self.now, name, source, target, self.host_of[source], host, cpu, pause))
        return self.now + pause

    def smallest_first(self, host):
        return sorted(filter(self.load, self.guests(host)), key=lambda n: (self.load(n), n))

    def move_pods(self, host, job):
        for node in self.smallest_first(host):
            for pod in sorted(self.on(node), key=lambda pod: (pod.cpu, pod.number)):
                if (
                    self.room(host) >= 0
                    or pod.job is job
                    or pod.resumes > self.now
                    or not pod.demand
                ):
                    continue
                for target in sorted(self.own_nodes(pod.job), key=self.free):
                    there = self.host_of[target]
                    if target != node and self.fits(pod, target) and self.room(there) >= pod.demand:
                        until = self.record(
                            pod.job.name, node, target, there, pod.demand, pod.memory
                        )
                        pod.node = target
                        self.pause(pod, until)
                        break

    def move_nodes(self, host, job):
        for node in self.smallest_first(host):
            pods, load = self.on(node), self.load(node)
            if self.room(host) >= 0 or any(p.job is job or p.resumes > self.now for p in pods):
                continue
            for there in sorted(range(len(self.hosts)), key=self.room):
                if self.is_vacant(there) and self.room(there) >= load:
                    self.resumes[node] = self.record(None, node, node, there, load, self.ram)
                    self.host_of[node] = there
                    for pod in pods:
                        self.pause(pod, 0)
                    break

    def start(self, job):
        super().start(job)
        self.arriving = list(job.pods)
        for pod in job.pods:
            self.arriving.remove(pod)
            if pod.demand and self.room(host := self.host_of[pod.node]) < 0:
                if self.migration == "pod":
                    self.move_pods(host, job)
                if self.migration != "none":
                    self.move_nodes(host, job)
                self.outcomes.append(self.room(host) >= 0)
        for pod in job.pods:
            self.pause(pod, 0)

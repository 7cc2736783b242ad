"""A slow, plain kube-scheduler, which works on the objects as they are written."""

import math
from collections import Counter

from tests.kubernetes.objects import GPU, HOST, PREFERRED, REQUIRED, ZONE

WEIGHTS = {"cpu": 1, "memory": 1, "gpu": 0, "most_allocated": 0, "resources_fit": 1}
WEIGHTS |= {"balanced_allocation": 1, "topology_spread": 2, "pod_affinity": 2, "node_affinity": 2}
WEIGHTS |= {"taint_toleration": 3}
ASSUMED = {"cpu": 100, "memory": 200 * 2**20}


def asks(pod, resource, assumed=False):
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    if resource not in requests:
        return ASSUMED.get(resource, 0) * assumed
    return requests[resource] * (1000 if resource == "cpu" else 1)


def offers(node, resource):
    return node["status"]["allocatable"].get(resource, 0) * (1000 if resource == "cpu" else 1)


def label(item, key):
    return item["metadata"]["name"] if key == HOST else item["metadata"]["labels"].get(key)


def selects(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()


def rules(pod, kind, when):
    return pod["spec"].get("affinity", {}).get(kind, {}).get(when, [])


def accepts(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()


def taints(pod, node, effect):
    tolerated = [each["key"] for each in pod["spec"].get("tolerations", [])]
    return sum(t["effect"] == effect and t["key"] not in tolerated for t in node["spec"]["taints"])


def beside(one, other, term):
    value = label(one, term["topologyKey"])
    return value is not None and value == label(other, term["topologyKey"])


def spreads(pod, when):
    listed = pod["spec"].get("topologySpreadConstraints", [])
    return [each for each in listed if each["whenUnsatisfiable"] == when]


class Scheduler:
    def __init__(self, nodes, parameters):
        self.nodes, self.weights, self.placed, self.next = nodes, WEIGHTS | parameters, [], 0

    def used(self, node, resource, assumed=False):
        return sum(asks(pod, resource, assumed) for pod, on in self.placed if on is node)

    def by_domain(self, pod, term, keys):
        def counts(node):
            return accepts(pod, node) and all(label(node, key) is not None for key in keys)

        found = Counter({label(n, term["topologyKey"]): 0 for n in self.nodes if counts(n)})
        for other, on in self.placed:
            if counts(on) and selects(term, other):
                found[label(on, term["topologyKey"])] += 1
        return found

    def feasible(self, pod):
        hard, joins = spreads(pod, "DoNotSchedule"), rules(pod, "podAffinity", REQUIRED)
        keys = [each["topologyKey"] for each in hard]
        counts = [self.by_domain(pod, each, keys) for each in hard]

        def passes(node):
            for resource in ("cpu", "memory", GPU):
                if self.used(node, resource) + asks(pod, resource) > offers(node, resource):
                    return False
            for each, found in zip(hard, counts, strict=True):
                if (domain := label(node, each["topologyKey"])) not in found:
                    return False
                least = min(found.values()) * (len(found) >= each.get("minDomains", 1))
                if found[domain] + selects(each, pod) - least > each["maxSkew"]:
                    return False
            for other, on in self.placed:
                for one, two in ((pod, other), (other, pod)):
                    shuns = rules(one, "podAntiAffinity", REQUIRED)
                    if any(selects(each, two) and beside(node, on, each) for each in shuns):
                        return False
            for each in joins:
                theirs = [on for p, on in self.placed if selects(each, p) and beside(on, on, each)]
                is_first = not theirs and selects(each, pod) and beside(node, node, each)
                if not (is_first or any(beside(node, on, each) for on in theirs)):
                    return False
            return accepts(pod, node) and not taints(pod, node, "NoSchedule")

        return passes

    def resources_fit(self, pod, node):
        total = weights = 0
        for resource, name in (("cpu", "cpu"), ("memory", "memory"), (GPU, "gpu")):
            if (whole := offers(node, resource)) and (resource != GPU or asks(pod, GPU)):
                used = min(whole, self.used(node, resource, True) + asks(pod, resource, True))
                part = used if self.weights["most_allocated"] else whole - used
                total += self.weights[name] * (part * 100 // whole)
                weights += self.weights[name]
        return total // weights if weights else 0

    def balanced_allocation(self, pod, node):
        def balance(times):
            cpu, ram = (
                (self.used(node, r) + times * asks(pod, r)) / offers(node, r) for r in ASSUMED
            )
            return int((1 - abs((cpu - ram) / 2)) * 100)

        return 50 + (50 + balance(1) - balance(0)) // 2

    def topology_spread(self, pod, sample):
        soft = spreads(pod, "ScheduleAnyway")
        keys = [each["topologyKey"] for each in soft]
        if "topologySpreadConstraints" not in pod["spec"]:
            own = {"labelSelector": {"matchLabels": pod["metadata"]["labels"]}}
            soft = [own | {"topologyKey": k, "maxSkew": n} for k, n in ((HOST, 3), (ZONE, 5))]
        kept = [n for n, node in enumerate(sample) if all(label(node, key) for key in keys)]
        raw = dict.fromkeys(kept, 0)
        for each in soft:
            found, key = self.by_domain(pod, each, keys), each["topologyKey"]
            weight = math.log(len({label(sample[n], key) for n in kept}) + 2)
            for n in kept:
                if domain := label(sample[n], key):
                    raw[n] += found[domain] * weight + (each["maxSkew"] - 1)
        raw = {n: math.floor(value + 0.5) for n, value in raw.items()}
        low, high = min(raw.values(), default=0), max(raw.values(), default=0)
        scores = {
            n: 100 * (high + low - value) // high if high else 100 for n, value in raw.items()
        }
        return [scores.get(n, 0) for n in range(len(sample))]

    def pod_affinity(self, pod, sample):
        def weighted(one):
            for kind, sign in (("podAffinity", 1), ("podAntiAffinity", -1)):
                for each in rules(one, kind, PREFERRED):
                    yield sign * each["weight"], each["podAffinityTerm"]

        pulls = []
        for other, on in self.placed:
            theirs = [*weighted(other), *((1, t) for t in rules(other, "podAffinity", REQUIRED))]
            pulls += [(weight, on, each) for weight, each in weighted(pod) if selects(each, other)]
            pulls += [(weight, on, each) for weight, each in theirs if selects(each, pod)]
        raw = [sum(w for w, on, each in pulls if beside(node, on, each)) for node in sample]
        return [int(100 * ((each - min(raw)) / max(1, max(raw) - min(raw)))) for each in raw]

    def scores(self, pod, sample):
        def scaled(raw):
            return [100 * each // max(1, *raw) for each in raw]

        def liking(node):
            return sum(
                each["weight"]
                for each in rules(pod, "nodeAffinity", PREFERRED)
                for wanted in each["preference"]["matchExpressions"]
                if label(node, wanted["key"]) in wanted["values"]
            )

        shunned = scaled([taints(pod, node, "PreferNoSchedule") for node in sample])
        plugins = {
            "resources_fit": [self.resources_fit(pod, node) for node in sample],
            "balanced_allocation": [self.balanced_allocation(pod, node) for node in sample],
            "topology_spread": self.topology_spread(pod, sample),
            "pod_affinity": self.pod_affinity(pod, sample),
            "node_affinity": scaled([liking(node) for node in sample]),
            "taint_toleration": [100 - each for each in shunned],
        }
        weighted = ([self.weights[name] * s for s in own] for name, own in plugins.items())
        return [sum(each) for each in zip(*weighted, strict=True)]

    def schedule(self, pod):
        """Place a pod, and return its node's name or None."""
        count, passes, sample = len(self.nodes), self.feasible(pod), []
        wanted = max(100, count * max(5, 50 - count // 125) // 100)
        for number in [*range(self.next, count), *range(self.next)]:
            if passes(self.nodes[number]):
                if len(sample) == wanted:
                    self.next = number
                    break
                sample.append(number)
        if not (sample := [self.nodes[number] for number in sorted(sample)]):
            return None
        scores = self.scores(pod, sample)
        self.placed.append((pod, best := sample[scores.index(max(scores))]))
        return best["metadata"]["name"]

"""Dispatch without reservations. A policy makes passes, and may ask for events of its own."""

from tests.reference.ledger import Embedding


class Policy:
    def __init__(self, run):
        self.run = run

    def events(self):
        return []


class Immediate(Policy):
    def make_pass(self):
        for request in list(self.run.queue):
            outcome = self.run.attempt(request)
            if isinstance(outcome, Embedding):
                self.run.start(outcome)
            else:
                self.run.reject(request, outcome)


class Greedy(Policy):
    stops_when_blocked = False

    def make_pass(self):
        for request in list(self.run.queue):
            outcome = self.run.attempt(request)
            if isinstance(outcome, Embedding):
                self.run.start(outcome)
            elif not self.run.running:
                self.run.reject(request, "unplaceable")
            elif self.stops_when_blocked:
                return


class Strict(Greedy):
    stops_when_blocked = True

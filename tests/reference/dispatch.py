"""What every dispatch answers to, and those that make no plans."""

from tests.reference.resources import Allocation


class Policy:
    plans = False  # whether a planned end is an event
    reserves = True  # whether elastic jobs book bandwidth

    def __init__(self, run):
        self.run = run

    def make_pass(self):
        for tenant in range(self.run.tenants):
            self.serve(tenant)

    def events(self):
        return []

    def window(self, request):
        """How long the request is planned to hold its resources."""
        return request.walltime

    def latest_start(self, request):
        """When the request is rejected if it still waits, or None."""
        return request.latest_start

    def time_of(self, request):
        """How long the request is expected to take if it starts now."""
        return request.walltime

    def mend(self, tenant):
        """A request of the tenant has outlived its planned end, or has had a pod moved."""

    def stopped(self, execution):
        """A request has completed, or has been killed."""

    def cancel(self, request):
        """A waiting request has reached its latest start."""

    def end_instant(self):
        """The last pass of an instant has been made."""


class Immediate(Policy):
    def serve(self, tenant):
        for request in self.run.queue_of(tenant):
            if isinstance(outcome := self.run.attempt(request), Allocation):
                self.run.start(outcome)
            else:
                self.run.reject(request, outcome)


class Greedy(Policy):
    def serve(self, tenant):
        for request in self.run.queue_of(tenant):
            self.offer(request)

    def offer(self, request):
        run = self.run
        if isinstance(outcome := run.attempt(request), Allocation):
            run.start(outcome)
        elif not run.running_of(run.tenant_of(request)):
            run.reject(request, "unplaceable")


class Strict(Greedy):
    def serve(self, tenant):
        for request in self.run.queue_of(tenant):
            self.offer(request)
            if request in self.run.queue:
                return

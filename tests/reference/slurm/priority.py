"""Multifactor priority: decaying usage, Fair Tree and classic fair share."""

from math import inf


class Multifactor:
    def __init__(self, site):
        self.weights, self.associations = site.weights, site.associations
        self.root, self.last_tick = site.associations[0], 0
        self.users = [each for each in site.associations if each.is_user]
        self.usage = {each: each.usage for each in site.associations}
        half_life = site.weights.half_life
        self.decay = 1 - 0.693 / half_life if half_life else 1
        self.factors = self.fair_shares()

    def children(self, parent):
        return [each for each in self.associations if each.parent is parent]

    def share(self, association):
        """Its fraction of its own and its siblings' shares."""
        whole = sum(each.shares or 0 for each in self.children(association.parent))
        return association.shares / whole if whole else 0

    def charge(self, attempt, now):
        """Add the usage of an attempt since the last tick."""
        seconds, association = now - max(attempt.start, self.last_tick), attempt.job.user
        while association:
            self.usage[association] += seconds * self.decay**seconds * attempt.job.amount("cpu")
            association = association.parent

    def tick(self, now, running):
        is_reset = any(self.last_tick < time <= now for time in self.weights.resets)
        for each in self.usage:
            self.usage[each] *= 0 if is_reset else self.decay ** (now - self.last_tick)
        for attempt in running:
            self.charge(attempt, now)
        self.last_tick, self.factors = now, self.fair_shares()

    def fair_shares(self):
        if not self.weights.fair_tree:
            return {user: self.classic(user) for user in self.users}
        factors, rank = {}, len(self.users)
        for place, (user, is_tied) in enumerate(self.walk(self.root, is_tied=False)):
            rank = rank if is_tied else len(self.users) - place
            factors[user] = rank / len(self.users)
        return factors

    def level_value(self, association):
        if association.shares is None:
            return inf
        if not association.shares:
            return 0
        if not self.usage[association]:
            return inf
        return self.share(association) / (self.usage[association] / self.usage[association.parent])

    def walk(self, account, is_tied):
        """Yield the users below an account, best first, and whether each ties with the last."""
        ranked = sorted(self.children(account), key=lambda a: (-self.level_value(a), not a.is_user))
        for before, each in zip([None, *ranked], ranked, strict=False):
            ties = self.level_value(before) == self.level_value(each) if before else is_tied
            yield from [(each, ties)] if each.is_user else self.walk(each, ties)

    def effective(self, association):
        """The effective usage and the normalised shares of classic fair share."""
        if association is self.root:
            return 1, 1
        above, shares = self.effective(association.parent)
        if association.shares is None:
            return above, shares
        usage = self.usage[association] / (self.usage[self.root] or 1)
        if association.parent is not self.root:
            usage += (above - usage) * self.share(association)
        return usage, shares * self.share(association)

    def classic(self, user):
        usage, shares = self.effective(user)
        return 2 ** -(usage / shares / self.weights.dampening) if shares else 0

    def priority(self, job, age):
        weights = self.weights
        aged = weights.age * min(1, age / weights.max_age)
        total = aged + weights.fair_share * self.factors[job.user] + job.bonus
        return int(min(max(total, 1), 2**32 - 1))

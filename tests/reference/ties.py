"""Following every way in which near ties may be settled."""


def every_outcome(decide):
    """Every distinct result of `decide(choose)`, where `choose` takes any one of some near ties."""
    distinct, scripts = [], [[]]
    while scripts:
        script, taken = scripts.pop(), []

        def choose(tied, script=script, taken=taken):
            if len(taken) >= len(script):
                scripts.extend([*taken, other] for other in range(1, len(tied)))
            taken.append(script[len(taken)] if len(taken) < len(script) else 0)
            return tied[taken[-1]]

        if (outcome := decide(choose)) not in distinct:
            distinct.append(outcome)
    return distinct

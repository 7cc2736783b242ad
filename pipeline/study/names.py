"""Referring to configurations by their names."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from gpuacs.errors import quoted, suggestion
from gpuacs.text.document import Place, as_name
from pipeline.study.labels import parts

MOST_CHOICES = 30  # that an error lists


class NameIndex:
    """Finds configurations by their whole name, or by some of its parts in any order."""

    def __init__(self, names: list[str]) -> None:
        self.names, self.known = names, set(names)

    @cached_property
    def by_part(self) -> dict[str, set[str]]:
        """A grid's value may stand without its key, unless a variant has that name."""
        whole, bare = defaultdict(set), defaultdict(set)
        for name in self.names:
            for part in parts(name):
                whole[part].add(name)
                bare[part.partition("=")[2] or part].add(name)
        return dict(bare | whole)

    def matching(self, pattern: str) -> set[str]:
        if pattern in self.known:
            return {pattern}
        return set.intersection(*(self.by_part.get(part, set()) for part in parts(pattern)))

    def require(self, pattern: str, place: Place) -> set[str]:
        if found := self.matching(pattern):
            return found
        for part in parts(pattern):
            if part not in self.by_part:
                whole = dict.fromkeys(each for name in self.names for each in parts(name))
                advice = suggestion(part, self.by_part)
                if advice.startswith("Choose"):
                    advice = f"Choose from: {', '.join(list(whole)[:MOST_CHOICES])}."
                raise place.error(f"{quoted(part)} is in no configuration's name. {advice}")
        raise place.error(f"no configuration has all of {quoted(pattern)} in its name")


def name_pattern(value: object) -> str:
    if isinstance(value, Mapping | list):
        raise ValueError('needs a configuration\'s name or a part of it, as in "placement=ahp"')
    return as_name(value)


def read_exclusions(given: object, place: Place, declared: NameIndex) -> set[str]:
    if not isinstance(given, list | tuple | None):
        raise place.error('needs a list of names or parts of names, as in ["ahp, k=4"]')
    excluded: set[str] = set()
    for index, entry in enumerate(given or []):
        try:
            pattern = name_pattern(entry)
        except ValueError as error:
            raise place.at(index).error(str(error)) from None
        excluded |= declared.require(pattern, place.at(index))
    return excluded

"""Finding configurations by their names, or by parts of them."""

from collections import defaultdict
from functools import cached_property

from gpuacs.errors import quoted, suggestion
from gpuacs.text.document import Place
from pipeline.study.labels import parts

MOST_CHOICES = 30  # that an error lists


class NameIndex:
    """Finds configurations by their whole name, or by some of its parts in any order."""

    def __init__(self, names: list[str]) -> None:
        self.names, self.known = names, set(names)

    @cached_property
    def by_part(self) -> dict[str, set[str]]:
        """The names that have each part. A grid's value counts without its key too."""
        whole, bare = defaultdict(set), defaultdict(set)
        for name in self.names:
            for part in parts(name):
                whole[part].add(name)
                bare[part.partition("=")[2] or part].add(name)
        return dict(bare | whole)

    def matching(self, pattern: str) -> set[str]:
        """Return the name that equals the pattern, or else those that have all its parts."""
        if pattern in self.known:
            return {pattern}
        return set.intersection(*(self.by_part.get(part, set()) for part in parts(pattern)))

    def require(self, pattern: str, place: Place) -> set[str]:
        """Return the matching names, or raise an error at the place if there are none."""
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

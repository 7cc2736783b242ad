"""Kubernetes' quantities, and its lists of resources such as a container's requests."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import model_validator

from gpuacs.errors import quoted
from gpuacs.formats.kubernetes.objects import note_names
from gpuacs.text import units
from gpuacs.text.tally import RowTally
from gpuacs.text.validation import FieldError, Record, parsed_by

QUANTITY = re.compile(
    r"(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([-+]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
SUFFIXES = {suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)}
SUFFIXES |= {f"{suffix}i": Fraction(1024**power) for power, suffix in enumerate("KMGTPE", 1)}

VENDORS_GPU = re.compile(r"[^/]+/gpu|gpu\.intel\.com/(i915|xe)|alpha\.kubernetes\.io/nvidia-gpu")
# Schedulers' own names for the same devices, with the amount that makes one GPU.
SCHEDULERS_GPU = {
    "alibabacloud.com/gpu-count": 1,
    "aliyun.com/gpu-count": 1,
    "volcano.sh/gpu-number": 1,
    "tencent.com/vcuda-core": 100,
    **{
        f"{domain}/{name}": 100
        for domain in ("koordinator.sh", "kubernetes.io")
        for name in ("gpu", "gpu-core", "gpu-memory-ratio")
    },
}


class Amounts(NamedTuple):
    """Millicores, bytes and GPUs. Each is None where it is not stated."""

    cpu: int | None
    memory: int | None
    gpu: int | None


@lru_cache(maxsize=4096)
def parse_quantity(text: str, scale: int) -> int | None:
    if len(text) > units.LONGEST or not (found := QUANTITY.fullmatch(text)):
        return None
    size = SUFFIXES[found[3]] if found[3] else Fraction(10) ** int(found[2] or 0)
    return math.ceil(Fraction(found[1]) * size * scale)


def quantity(value: object, scale: int, most: int) -> int:
    """Parse a quantity into parts of 1/scale, rounding up as Kubernetes does."""
    if (amount := parse_quantity(str(value).strip(), scale)) is None:
        raise ValueError(f"{quoted(value)} is not a Kubernetes quantity such as 2, 250m or 512Mi")
    if amount > most:
        raise ValueError(f"{quoted(value)} is above the limit of {most // scale:,}")
    return amount


def is_gpu(key: str) -> bool:
    return key in SCHEDULERS_GPU or bool(VENDORS_GPU.fullmatch(key))


def gpus_under(stated: Mapping[str, Any], key: str) -> Fraction:
    """Return the number of GPUs that the value of a resource or an annotation stands for."""
    one, value = 1000 * SCHEDULERS_GPU.get(key, 1), stated.get(key)
    try:
        return Fraction(0 if value is None else quantity(value, 1000, one * units.MAX_GPUS), one)
    except ValueError as error:
        raise FieldError((key,), str(error)) from None


class ResourceList(Record, extra="allow"):
    """Quantities by the name of their resource."""

    cpu: Annotated[int | None, parsed_by(quantity, 1000, units.CPU.most)] = None
    memory: Annotated[int | None, parsed_by(quantity, 1, units.MEMORY.most)] = None

    @property
    def others(self) -> dict[str, Any]:
        """The resources beside CPU and memory, as they were written."""
        return self.model_extra or {}

    @property
    def gpu(self) -> int | None:
        """Whole GPUs. Vendors' add up, but a node lists them again under schedulers' names."""
        found = {key: math.ceil(gpus_under(self.others, key)) for key in self.others if is_gpu(key)}
        of_vendors = sum(found[key] for key in found if key not in SCHEDULERS_GPU)
        return max(of_vendors, *found.values()) if found else None

    @property
    def amounts(self) -> Amounts:
        return Amounts(self.cpu, self.memory, self.gpu)

    @model_validator(mode="after")
    def check_gpus(self) -> Self:
        for key in filter(is_gpu, self.others):
            gpus_under(self.others, key)
        return self


def note_resources(
    tally: RowTally, lists: Iterable[ResourceList], unremarked: tuple[str, ...] = ()
) -> None:
    """Note what these lists state that cores, memory and a count of GPUs cannot express.

    Resources whose names start with one of `unremarked` get no note.
    """
    ignored, shares, vendors = set(), set(), set()
    for listed in lists:
        for key, value in listed.others.items():
            if key.startswith(unremarked) or value in (0, "0"):
                continue
            if not is_gpu(key):
                ignored.add(key)
                continue
            if gpus_under(listed.others, key).denominator > 1:
                shares.add(key)
            if key not in SCHEDULERS_GPU:
                vendors.add(key)
    note_names(tally, "resources that are ignored", ignored)
    note_names(tally, "shares of a GPU that are rounded up to whole ones", shares)
    note_names(tally, "kinds of GPU that are not told apart", vendors if len(vendors) > 1 else ())

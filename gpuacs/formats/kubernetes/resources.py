"""Kubernetes' quantities, and its lists of resources such as a container's requests."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import model_validator

from gpuacs.errors import quoted
from gpuacs.text import units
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
    "volcano.sh/vgpu-number": 1,
    "tencent.com/vcuda-core": 100,
    **{
        f"{domain}/{name}": 100
        for domain in ("koordinator.sh", "kubernetes.io")
        for name in ("gpu", "gpu-core", "gpu-memory-ratio")
    },
}
# The percent of each of a container's GPUs that it takes, under HAMi.
GPU_PERCENTS = (
    *("nvidia.com/gpucores", "nvidia.com/gpumem-percentage"),
    *("volcano.sh/vgpu-cores", "volcano.sh/vgpu-memory-percentage"),
)
# These say more of a container's GPUs, and are no amounts that nodes offer.
GPU_DETAILS = (
    *("nvidia.com/gpumem", "nvidia.com/priority", "volcano.sh/vgpu-memory"),
    *("tencent.com/vcuda-memory", "koordinator.sh/gpu-memory", "koordinator.sh/gpu.shared"),
)
GPU_MODEL_ANNOTATION = "alibabacloud.com/gpu-card-model"
MOST_OF_A_RESOURCE = 2**60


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


def amount_under(stated: Mapping[str, Any], key: str, scale: int, most: int) -> int:
    """Parse the value of a resource or an annotation, which is 0 if there is none."""
    try:
        return 0 if stated.get(key) is None else quantity(stated[key], scale, most)
    except ValueError as error:
        raise FieldError((key,), str(error)) from None


def gpus_under(stated: Mapping[str, Any], key: str) -> Fraction:
    """Return the number of GPUs that the value of a resource or an annotation stands for."""
    one = 1000 * SCHEDULERS_GPU.get(key, 1)
    return Fraction(amount_under(stated, key, 1000, one * units.MAX_GPUS), one)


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
    def gpu_names(self) -> list[str]:
        """The vendors' names under which it has any GPUs."""
        names = (key for key in self.others if is_gpu(key) and key not in SCHEDULERS_GPU)
        return [key for key in names if gpus_under(self.others, key)]

    def gpu_part(self) -> Fraction:
        """Return its GPUs before they are rounded up, less what HAMi's percents leave to others."""
        stated = max(
            (gpus_under(self.others, key) for key in self.others if is_gpu(key)), default=0
        )
        percent = max(amount_under(self.others, key, 1, 100) for key in GPU_PERCENTS)
        return stated * Fraction(percent or 100, 100)

    def further(self) -> dict[str, int]:
        """Return the resources that are only counted, such as MIG slices and huge pages."""
        keys = (
            key for key in self.others if not is_gpu(key) and key not in GPU_PERCENTS + GPU_DETAILS
        )
        return {key: amount_under(self.others, key, 1, MOST_OF_A_RESOURCE) for key in keys}

    @property
    def amounts(self) -> Amounts:
        return Amounts(self.cpu, self.memory, self.gpu)

    @model_validator(mode="after")
    def check_gpus(self) -> Self:
        for key in filter(is_gpu, self.others):
            gpus_under(self.others, key)
        return self

"""All our uses of numba-cuda's private parts. Import numba-cuda only through this module.

tests/backends/compiler/test_internals.py checks each. Run it before changing the pinned version.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

__all__ = ["AttributeTemplate", "compile_ptx", "cuda", "extending"]


@contextmanager
def replaced(module: ModuleType, name: str, value: Any) -> Iterator[None]:
    """Give a module's attribute this value for a while."""
    before = vars(module).get(name)
    setattr(module, name, value)
    try:
        yield
    finally:
        if before is None:
            delattr(module, name)
        else:
            setattr(module, name, before)


# numba-cuda registers np.row_stack as it is imported, and NumPy 2.5 has none.
with replaced(np, "row_stack", lambda arrays: np.vstack(arrays)):
    from numba import cuda
    from numba.cuda import dispatcher, extending
    from numba.cuda.cudadrv import nvvm
    from numba.cuda.typing.templates import AttributeTemplate


def compile_ptx(
    kernel: Callable[..., None],
    arguments: Sequence[Any],
    capability: tuple[int, int],
    edit_ir: Callable[[Iterable[str]], list[str]],
) -> str:
    """Compile a kernel as `cuda.compile_ptx` does, but with no driver and no fused multiply-add.

    A fused multiply-add rounds once where the CPU rounds twice, which would change scores.
    `edit_ir` may change the text of the LLVM modules before NVVM compiles them.
    """
    compile_ir, device = nvvm.compile_ir, SimpleNamespace(compute_capability=capability)

    def compile_unfused(modules: Iterable[str], **options: Any) -> Any:
        return compile_ir(edit_ir(modules), **options | {"fma": False})

    with (
        replaced(dispatcher, "get_current_device", lambda: device),  # device functions ask for it
        replaced(nvvm, "compile_ir", compile_unfused),
    ):
        return str(cuda.compile_ptx(kernel, arguments, cc=capability)[0])

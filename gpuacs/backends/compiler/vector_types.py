"""The Numba types of users' small vectors and matrices. `vectors.py` has their operations."""

from typing import Any

from llvmlite import ir
from numba import types

DOUBLE = ir.DoubleType()


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, length: int) -> None:
        self.length = length
        super().__init__(f"vector of {length}")

    def __len__(self) -> int:
        return self.length


class Matrix(types.Type):  # type: ignore[misc]
    def __init__(self, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns
        super().__init__(f"matrix of {rows} by {columns}")

    def __len__(self) -> int:
        return self.rows


def register_vectors(extending: Any) -> None:
    """Register the types with Numba or numba-cuda, whichever the argument comes from."""

    @extending.register_model(Vector)
    class VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, kind: Vector) -> None:
            super().__init__(manager, kind, ir.ArrayType(DOUBLE, kind.length))

    @extending.register_model(Matrix)
    class MatrixModel(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, kind: Matrix) -> None:
            super().__init__(manager, kind, DOUBLE.as_pointer())

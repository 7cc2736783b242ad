"""Putting the points of series straight into a database's table.

MLflow's client takes 0.25 ms for a point, and a run has one for each of 25 metrics: more than a
small run takes to simulate.
"""

from typing import Any

import sqlalchemy

from pipeline.tracking.store import TrackingStore

COLUMNS = ("key", "value", "timestamp", "step", "is_nan", "run_uuid")

Point = tuple[str, float, int]  # a name, a value and a step


class Database:
    def __init__(self, store: TrackingStore) -> None:
        """It connects at once: MLflow would go on trying a dead database for minutes."""
        self.engine = sqlalchemy.create_engine(
            store.uri, connect_args={"timeout": 60} if store.sqlite_file else {}
        )
        self.engine.connect().close()
        self.table: Any = None

    def takes_points(self) -> bool:
        """Not if this MLflow lays its table out in another way. Its client then does the work."""
        if self.table is None:
            self.table = sqlalchemy.Table(
                "metrics", sqlalchemy.MetaData(), autoload_with=self.engine, resolve_fks=False
            )
        return set(self.table.columns.keys()) == set(COLUMNS)

    def insert(self, run: Any, points: list[Point]) -> None:
        constant = {"timestamp": run.start_time, "is_nan": False, "run_uuid": run.run_id}
        rows = [{"key": key, "value": value, "step": step} for key, value, step in points]
        with self.engine.begin() as connection:
            connection.execute(self.table.insert().values(constant), rows)

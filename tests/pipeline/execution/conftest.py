import tests.pipeline.services  # noqa: F401 (it must be the first to import Ray)

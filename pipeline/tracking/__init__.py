"""MLflow: where its store is, logging sweeps to it, and serving its pages."""

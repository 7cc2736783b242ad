"""Why a request waited or was rejected, worked out from a run's stored tables alone."""

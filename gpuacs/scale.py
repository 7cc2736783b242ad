"""Users' units, expressed in the engine's: microseconds, millicores, bytes and bit/s."""

SECOND = 10**6
HOUR = 3600 * SECOND
CORE = 10**3
GB = 10**9
MBPS = 10**6

"""The validated description of a run, and how files, options and defaults add up to one."""

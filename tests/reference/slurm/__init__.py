"""A plain model of a batch site: Slurm's rules, and the ordinary dispatches under those rules.

Times are whole seconds. A job asks for some nodes, and for the same amounts on each.
"""

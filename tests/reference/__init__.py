"""A slow, plain model of the simulation, which shares no code with gpuacs and imports none of it.

Amounts are whole millicores, bytes and bit/s, and times are whole microseconds. Only the servers'
scores are floats. `simulation.Run` is the event loop, and `replay.check` holds a gpuacs result to
the model.
"""

"""Open-switch diagnosis: plain functions, no I/O. Start at `diagnosis.diagnose`.

Terms used throughout:

- A signal is one set of a capture's channels, its voltages or its currents, as a complex space vector.
- A lone channel is a single line voltage, which has no space vector.
- A cell is 1/48 of a period of the fundamental, and `edges` are the cells' bounds in samples.
- A window is one period of cells. Windows start about a quarter period apart.
- A window is live if it holds a clear fundamental, and dead otherwise, as after a trip.
- `chances` are probabilities of a `Topology`'s classes, and `chosen` the windows that decide.
"""

"""Where the outside test data is. It is not part of the project; docs/benchmarks.md names its sources."""

import os
from pathlib import Path

DATA = Path(os.environ.get("SURGEWATCH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

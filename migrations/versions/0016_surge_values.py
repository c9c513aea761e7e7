"""The values of a surge."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    for name in ("front_time_us", "half_time_us", "charge_c", "specific_energy_a2s", "residual_voltage_v", "energy_j"):
        op.add_column("readings", sa.Column(name, sa.Double))
    op.add_column("readings", sa.Column("polarity", sa.SmallInteger))
    op.add_column("readings", sa.Column("impulse_clipped", sa.Boolean))

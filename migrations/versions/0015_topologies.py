"""An inverter's topology."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("devices", sa.Column("stated_topology", sa.Text))

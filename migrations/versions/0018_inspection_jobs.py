"""Jobs to inspect, and the storm that a job was made for."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("purpose", sa.Text, nullable=False, server_default="replace"))
    op.add_column("jobs", sa.Column("storm_id", sa.Text))

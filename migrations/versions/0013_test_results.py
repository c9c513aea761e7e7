"""More of what a tester shows: the other polarity, a sparkover voltage and a verdict."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for name in ("u_1ma_negative_v", "sparkover_v", "better_alpha"):
        op.add_column("readings", sa.Column(name, sa.Double))
    op.add_column("readings", sa.Column("passed", sa.Boolean))

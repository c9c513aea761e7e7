"""The yardstick for speed: validate one reading, insert one row, commit durably. No token, history or forecast."""

import os

import sqlalchemy as sa
from fastapi import FastAPI
from pydantic import BaseModel


class BareReading(BaseModel):
    surge_count: int
    alpha: float


def create_app() -> FastAPI:
    url = os.environ["SURGEWATCH_DATABASE_URL"]
    on_sqlite = url.startswith("sqlite")
    engine = sa.create_engine(url, pool_size=1 if on_sqlite else 8, max_overflow=0)
    with engine.begin() as connection:
        # The pool keeps its one SQLite connection, so the pragmas last.
        for pragma in ("journal_mode=WAL", "synchronous=FULL") * on_sqlite:
            connection.exec_driver_sql(f"PRAGMA {pragma}")
        connection.exec_driver_sql(
            "CREATE TABLE bare (device TEXT, surge INTEGER, alpha FLOAT, PRIMARY KEY (device, surge))"
        )
    insert = sa.text("INSERT INTO bare VALUES (:device, :surge_count, :alpha)")
    app = FastAPI()

    @app.post("/v1/devices/{device}/measurements", status_code=201)
    def store(device: str, reading: BareReading) -> BareReading:
        with engine.begin() as connection:
            connection.execute(insert, {"device": device, **reading.model_dump()})
        return reading

    @app.get("/healthz")
    def alive() -> None:
        """Lets the benchmark see that it has started."""

    return app

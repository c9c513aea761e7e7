FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md requirements-dev.lock ./
COPY app app
COPY migrations migrations
COPY training training
RUN python -m venv /opt/surgewatch \
    && /opt/surgewatch/bin/pip install --quiet --no-cache-dir --constraint requirements-dev.lock '.[postgres]'

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home surgewatch && install --directory --owner surgewatch /data
COPY --from=build /opt/surgewatch /opt/surgewatch
ENV PATH=/opt/surgewatch/bin:$PATH SURGEWATCH_DATABASE_URL=sqlite:////data/surgewatch.db
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=15s --start-period=30s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/readyz', timeout=12, trust_env=False).raise_for_status()"]
CMD ["surgewatch", "serve", "--host", "0.0.0.0"]

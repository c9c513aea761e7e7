x-surgewatch: &surgewatch
  build: .
  environment:
    SURGEWATCH_DATABASE_URL: postgresql://surgewatch@database/surgewatch
    # Apart from the URL, so that any character may stand in it.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in the environment or in .env}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: surgewatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in the environment or in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it sets itself up, the server answers on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, surgewatch]
      interval: 5s
      retries: 20
    restart: unless-stopped

  migrate:
    <<: *surgewatch
    command: [surgewatch, migrate]
    healthcheck:
      disable: true
    depends_on:
      database:
        condition: service_healthy

  surgewatch:
    <<: *surgewatch
    command: [surgewatch, serve, --host, 0.0.0.0, --workers, "2"]
    ports:
      - ${SURGEWATCH_LISTEN:-127.0.0.1:8000}:8000
    depends_on:
      migrate:
        condition: service_completed_successfully
    stop_grace_period: 40s
    restart: unless-stopped

volumes:
  database:

# Set HEATLINK_ADMIN_KEY and POSTGRES_PASSWORD first, each with `openssl rand -hex 24`.

x-heatlink: &heatlink
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    HEATLINK_DATABASE_URL: ${HEATLINK_DATABASE_URL:-postgresql://heatlink@postgres/heatlink}
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    HEATLINK_ADMIN_KEY: ${HEATLINK_ADMIN_KEY:?set HEATLINK_ADMIN_KEY}
    # An empty setting has its default.
    HEATLINK_READ_KEY: ${HEATLINK_READ_KEY:-}
    HEATLINK_CORS_ORIGINS: ${HEATLINK_CORS_ORIGINS:-}
    HEATLINK_ROOT_PATH: ${HEATLINK_ROOT_PATH:-}
    HEATLINK_DATABASE_CONNECTIONS: ${HEATLINK_DATABASE_CONNECTIONS:-}
    HEATLINK_CACHE_MB: ${HEATLINK_CACHE_MB:-}
    HEATLINK_IDLE_MINUTES: ${HEATLINK_IDLE_MINUTES:-}
    HEATLINK_LOG_RETENTION_SECONDS: ${HEATLINK_LOG_RETENTION_SECONDS:-}
    HEATLINK_JOB_RETENTION_DAYS: ${HEATLINK_JOB_RETENTION_DAYS:-}
    HEATLINK_MAX_QUEUED_JOBS: ${HEATLINK_MAX_QUEUED_JOBS:-}
    HEATLINK_WORKER_TIMEOUT_SECONDS: ${HEATLINK_WORKER_TIMEOUT_SECONDS:-}
    HEATLINK_LOG_LEVEL: ${HEATLINK_LOG_LEVEL:-}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: heatlink
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, heatlink]
      interval: 2s
      retries: 30

  api:
    <<: *heatlink
    command: [serve, --host, 0.0.0.0, --workers, "0"]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *heatlink
    command: [worker]
    healthcheck:
      disable: true

volumes:
  postgres:

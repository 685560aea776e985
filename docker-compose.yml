# The three secrets have no defaults. docs/deployment.md shows how to make them.
x-storage: &storage
  EQUIPOISE_BROKER_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0
  EQUIPOISE_DATABASE_URL: postgresql://equipoise:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres:5432/postgres

x-equipoise: &equipoise
  build: .
  init: true
  restart: unless-stopped
  # Longer than EQUIPOISE_DRAIN_SECONDS.
  stop_grace_period: 45s
  volumes:
    - files:/data
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  api:
    <<: *equipoise
    command: [equipoise, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *storage
      EQUIPOISE_API_KEYS: ${EQUIPOISE_API_KEYS:?set EQUIPOISE_API_KEYS to owner:key}
    ports:
      # Keys and data must not cross a network unencrypted: put a TLS proxy in front.
      - ${EQUIPOISE_PUBLISH:-127.0.0.1:8000}:8000

  worker:
    <<: *equipoise
    command: [equipoise, worker]
    environment: *storage
    # The image's check is for the API.
    healthcheck: {disable: true}

  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?set REDIS_PASSWORD}"]
    restart: unless-stopped
    volumes:
      - redis:/data

  postgres:
    image: postgres:15-alpine
    environment:
      POSTGRES_USER: equipoise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      POSTGRES_DB: postgres
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, equipoise]
      interval: 3s
      retries: 20
    restart: unless-stopped
    volumes:
      - postgres:/var/lib/postgresql/data

volumes:
  files:
  redis:
  postgres:

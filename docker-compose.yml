# Needs three secrets in .env; docs/running.md has the commands.
name: kratchet

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: kratchet
      POSTGRES_DB: kratchet
      # Hex, because it also goes into DATABASE_URL.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with `openssl rand -hex 24` and put it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first-run server answers on the socket and then restarts.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kratchet]
      interval: 2s
      timeout: 5s
      retries: 30
    restart: unless-stopped

  kratchet:
    build: .
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      DATABASE_URL: postgres://kratchet:${POSTGRES_PASSWORD:?make one with `openssl rand -hex 24` and put it in .env}@postgres/kratchet
      KRATCHET_ADMIN_TOKEN: ${KRATCHET_ADMIN_TOKEN:?make one with `openssl rand -hex 32` and put it in .env}
      KRATCHET_ENCRYPTION_KEY: ${KRATCHET_ENCRYPTION_KEY:?make one with `openssl rand -base64 32` and put it in .env}
      KRATCHET_ALLOWED_ORIGINS: ${KRATCHET_ALLOWED_ORIGINS:-}
      KRATCHET_CORS_ORIGINS: ${KRATCHET_CORS_ORIGINS:-}
    ports:
      - 127.0.0.1:8080:8080
      # The simulator's port: a container that borrows this network cannot publish its own.
      - 127.0.0.1:9090:9090
    # Longer than the 30 seconds that the service may take to drain.
    stop_grace_period: 45s
    restart: unless-stopped

  sim:
    profiles: [sim]
    build: .
    command: [sim, --listen, "0.0.0.0:9090"]
    # It hands out the address http://127.0.0.1:9090, which must lead to it from the service too.
    network_mode: service:kratchet
    healthcheck:
      disable: true

volumes:
  postgres:

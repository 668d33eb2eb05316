# Two replicas that share PostgreSQL and one volume for model files.
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 24) PLSERVE_API_KEY=$(openssl rand -hex 24)
#   docker compose up --build
#
# Keep both values: the next start needs the same password. The replicas answer on ports 8001 and
# 8002 of this machine only. To serve others, put a TLS proxy in front and set PLSERVE_PUBLIC_URL.
services:
  plserve: &replica
    build:
      context: .
      args:
        EXTRAS: cluster
    environment:
      PLSERVE_DATABASE_URL: postgresql://plserve@database/plserve
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
      PLSERVE_API_KEY: ${PLSERVE_API_KEY:?choose an admin key}
      PLSERVE_PUBLIC_URL: ${PLSERVE_PUBLIC_URL:-}
    ports:
      - 127.0.0.1:8001:8000
    volumes:
      - models:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Each replica sizes its memory budget from this limit.
    mem_limit: 4g
    stop_grace_period: 20s
    restart: unless-stopped
    depends_on:
      database:
        condition: service_healthy

  # A service of its own, since not every Docker shares a range of ports between replicas.
  plserve-2:
    <<: *replica
    ports:
      - 127.0.0.1:8002:8000

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: plserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the socket already answers while the database is first being made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, plserve]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  models:
  database:

# Backstory for a team: `docker compose up`. Further settings go in .env; see docs/deployment.md.
name: backstory

x-settings: &settings
  BACKSTORY_CATALOG: postgresql://backstory:${POSTGRES_PASSWORD:-backstory}@postgres:5432/backstory
  BACKSTORY_BROKER: redis://:${REDIS_PASSWORD:-backstory}@redis:6379/0
  BACKSTORY_OBJECTS: /data/objects
  BACKSTORY_EXPORT_ROOT: /data/exports
  BACKSTORY_TOKENS: /data/tokens/tokens.json
  # Inside the containers. In .env, the two ports move the ones published below.
  BACKSTORY_HOST: 0.0.0.0
  BACKSTORY_PORT: "8790"
  BACKSTORY_FLOWER_PORT: "5555"

x-logging: &logging
  driver: local # rotates, unlike the default

x-role: &role
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging
  env_file:
    - path: .env
      required: false
  environment: *settings
  networks: [default, stores]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-checks: &checks
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 30s

x-heartbeat: &heartbeat
  <<: *checks
  test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]

x-worker: &worker
  <<: *role
  healthcheck: *heartbeat
  volumes:
    - objects:/data/objects
    - exports:/data/exports

services:
  postgres:
    image: pgvector/pgvector:0.8.1-pg18
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 512mb
    logging: *logging
    command:
      - postgres
      - --max_connections=200
      - --shared_buffers=512MB
      - --work_mem=16MB
      - --maintenance_work_mem=256MB
      - --max_wal_size=2GB
      - --random_page_cost=1.1
      # Statements and error details quote what users stored.
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_USER: backstory
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-backstory}
      POSTGRES_DB: backstory
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=builtin --builtin-locale=C.UTF-8
    configs:
      - source: vector-extension
        target: /docker-entrypoint-initdb.d/vector.sql
    volumes:
      - postgres:/var/lib/postgresql
    networks: [stores]
    healthcheck:
      <<: *checks
      interval: 2s
      start_period: 120s
      # Over TCP, because the server that runs the first set-up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=backstory]

  # No volume: the jobs are in Postgres, and Redis only wakes the workers.
  redis:
    image: redis:8.2-alpine
    restart: unless-stopped
    logging: *logging
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:-backstory}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-backstory}
    networks: [stores]
    healthcheck:
      <<: *checks
      interval: 2s
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  migrate:
    <<: *role
    restart: "no"
    command:
      - sh
      - -ec
      - |
        backstory migrate
        umask 077
        backstory token create --first --principal admin --corpus team --project '*' \
          --role read --role write --role approve --role admin --role delegate >> /data/tokens/first-token
        echo 'To see the first token: docker compose exec api cat /data/tokens/first-token'
    volumes:
      - tokens:/data/tokens
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *role
    command: [backstory, api]
    ports: ["127.0.0.1:${BACKSTORY_PORT:-8790}:8790"]
    volumes:
      - objects:/data/objects
      - exports:/data/exports
      - tokens:/data/tokens
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8790/healthz")

  worker-ingest:
    <<: *worker
    command: [backstory, worker, --queues, ingest, --heartbeat-file, /tmp/heartbeat]

  worker-flush:
    <<: *worker
    command: [backstory, worker, --queues, flush, --concurrency, "2", --heartbeat-file, /tmp/heartbeat]

  worker-promotion:
    <<: *worker
    command: [backstory, worker, --queues, promotion, --concurrency, "2", --heartbeat-file, /tmp/heartbeat]

  worker-embedding:
    <<: *worker
    command: [backstory, worker, --queues, embedding, --heartbeat-file, /tmp/heartbeat]

  worker-maintenance:
    <<: *worker
    command: [backstory, worker, --queues, maintenance, --heartbeat-file, /tmp/heartbeat]

  beat:
    <<: *role
    command: [backstory, beat, --heartbeat-file, /tmp/heartbeat]
    healthcheck: *heartbeat

  flower:
    <<: *role
    command: [backstory, flower]
    ports: ["127.0.0.1:${BACKSTORY_FLOWER_PORT:-5555}:5555"]
    volumes:
      - tokens:/data/tokens # its generated password lies beside the token file
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:5555/healthcheck")

configs:
  vector-extension:
    content: CREATE EXTENSION IF NOT EXISTS vector;

networks:
  default:
  # Postgres and Redis publish no port, and this network has no route out of the machine.
  stores:
    internal: true
    driver_opts:
      # The host gets no address on it, so the host's other users can't reach them either.
      com.docker.network.bridge.inhibit_ipv4: "true"

volumes:
  postgres:
  objects:
  exports:
  tokens:

# A Ray cluster, and MLflow on PostgreSQL, on one machine. docs/clusters.md shows how to use it.
name: gpuacs

x-gpuacs: &gpuacs
  image: gpuacs:cpu
  pull_policy: never  # head builds it
  init: true
  restart: unless-stopped

x-ray: &ray
  <<: *gpuacs
  shm_size: 2gb
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a secret, such as from openssl rand -hex 32}
    MLFLOW_TRACKING_URI: http://mlflow:5000

x-worker: &worker
  <<: *ray
  depends_on:
    head: {condition: service_healthy}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?set it to a secret, such as from openssl rand -hex 32}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      start_period: 1m

  mlflow:
    <<: *gpuacs
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --allowed-hosts=mlflow:*,localhost:*,127.0.0.1:*
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres:5432/mlflow
      - --artifacts-destination=/data/artifacts
    environment:
      PGPASSWORD: *password
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes: ["artifacts:/data"]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}

  head:
    <<: *ray
    build: {context: .., dockerfile: infra/Dockerfile}
    pull_policy: build
    command:
      - ray
      - start
      - --head
      - --block
      - --port=6379
      - --num-cpus=0
      - --object-store-memory=1000000000
      - --dashboard-host=0.0.0.0
      - --dashboard-port=8265
    volumes: ["results:/data"]
    ports: ["127.0.0.1:8265:8265"]
    healthcheck:
      test: [CMD, ray, health-check]
      interval: 10s
      timeout: 30s
      start_period: 1m

  worker:
    <<: *worker
    command:
      - ray
      - start
      - --address=head:6379
      - --block
      - --num-cpus=${WORKER_CPUS:-2}
      - --object-store-memory=1000000000

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: gpuacs:cuda
    build: {context: .., dockerfile: infra/Dockerfile, args: {CUDA: "${CUDA:-12}"}}
    pull_policy: build
    command: [ray, start, "--address=head:6379", --block, --object-store-memory=1000000000]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  postgres:
  artifacts:
  results:

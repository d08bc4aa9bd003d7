# A coordinator and two workers over TLS. docs/deploying.md shows its use.
name: weir

x-weir: &weir
  image: weir
  pull_policy: never
  init: true

services:
  credentials:
    <<: *weir
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [sh, -c, "test -d /secrets/daemon || weir credentials /secrets"]
    volumes: [secrets:/secrets]

  coordinator:
    <<: *weir
    command: >
      weir-coordinator --data-dir /var/lib/weir --credentials /secrets/daemon
      --listen 0.0.0.0:6123 --http 0.0.0.0:8081 --set execution.checkpointing.dir=/checkpoints
    environment:
      WEIR_CREDENTIALS: /secrets/client
    ports: ["127.0.0.1:6123:6123", "127.0.0.1:8081:8081"]
    volumes: [coordinator:/var/lib/weir, checkpoints:/checkpoints, "secrets:/secrets:ro"]
    depends_on:
      credentials:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, weir, list]
      interval: 5s
    restart: unless-stopped

  worker:
    <<: *weir
    command:
      - sh
      - -c
      - >
        exec weir-worker --data-dir /var/lib/weir --credentials /secrets/daemon
        --coordinator coordinator:6123 --slots 2 --set worker.host=$$HOSTNAME
    volumes: [checkpoints:/checkpoints, "secrets:/secrets:ro"]
    depends_on:
      coordinator:
        condition: service_healthy
    deploy:
      replicas: 2
    mem_limit: 2g
    stop_grace_period: 40s
    restart: unless-stopped

volumes:
  checkpoints:
  coordinator:
  secrets:

# PostgreSQL, the API and workers. docs/deployment.md explains the variables.
x-nearplane: &nearplane
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    database:
      condition: service_healthy
  volumes:
    - files:/data

x-stores: &stores
  NEARPLANE_DATABASE_URL: postgresql://nearplane@database/nearplane
  # Apart from the URL, so that any character may stand in it.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a long random text}
  # These have no value unless you give one. For S3, set NEARPLANE_STORAGE_URL to s3://bucket/prefix.
  NEARPLANE_STORAGE_URL:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_REGION:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT:
  AWS_ENDPOINT_URL:
  AWS_ENDPOINT_URL_S3:
  AWS_ALLOW_HTTP:
  AWS_VIRTUAL_HOSTED_STYLE_REQUEST:
  NEARPLANE_WEBHOOK_URL:
  NEARPLANE_WEBHOOK_SECRET:

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: nearplane
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a long random text}
    healthcheck:
      # Over TCP, since the image first runs a server for its set-up that listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nearplane]
      interval: 5s
      start_period: 30s
    volumes:
      - database:/var/lib/postgresql/data

  api:
    <<: *nearplane
    command: [serve, --no-worker]
    environment:
      <<: *stores
      NEARPLANE_API_KEY: ${NEARPLANE_API_KEY:?set NEARPLANE_API_KEY to a long random text}
      NEARPLANE_READ_KEY:
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *nearplane
    command: [worker]
    environment: *stores
    healthcheck:
      test: [CMD, nearplane, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 30s

volumes:
  database:
  files:

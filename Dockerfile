ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/nearplane
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY core core
COPY service service
RUN /opt/nearplane/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin nearplane \
    && install --directory --owner nearplane --group nearplane /data
COPY --from=build /opt/nearplane /opt/nearplane
ENV PATH=/opt/nearplane/bin:$PATH \
    NEARPLANE_HOME=/data \
    NEARPLANE_LISTEN_HOST=0.0.0.0 \
    NEARPLANE_LISTEN_PORT=8000
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(f\"http://127.0.0.1:{os.environ['NEARPLANE_LISTEN_PORT']}/healthz\", timeout=4)"]
ENTRYPOINT ["nearplane"]
CMD ["serve"]

#   docker build -t plserve .
#   docker run --read-only -p 127.0.0.1:8000:8000 -v plserve-data:/data plserve
#
# The first start prints an admin key, unless PLSERVE_API_KEY gives one.

# Any image with Python 3.11 or later as `python3`, and its venv module, will do.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
# "cluster" adds the PostgreSQL driver and Dask.
ARG EXTRAS=""
COPY . /source
RUN python3 -m venv /opt/plserve \
    && /opt/plserve/bin/pip install --no-cache-dir -c /source/constraints.txt \
        "/source${EXTRAS:+[$EXTRAS]}"

FROM ${BASE_IMAGE}
COPY --from=build /opt/plserve /opt/plserve
RUN install -d -o 10001 -g 10001 -m 700 /data
USER 10001:10001
WORKDIR /data
ENV PATH=/opt/plserve/bin:$PATH \
    PLSERVE_HOST=0.0.0.0 \
    PLSERVE_PORT=8000 \
    PLSERVE_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/tmp/numba \
    PYTHONUNBUFFERED=1
RUN python -c "from plserve_models.training.warming import warm_up; warm_up()"

# Numba needs a cache folder that it can write to, even a warm one. With /tmp as a volume, the
# root can be read-only.
VOLUME ["/data", "/tmp"]
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["python", "-I", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PLSERVE_PORT'])); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
# No shell in between, so SIGTERM reaches the service, which finishes or hands back its work.
ENTRYPOINT ["plserve"]
CMD ["serve"]

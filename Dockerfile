FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/equipoise \
    && /opt/equipoise/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/equipoise /opt/equipoise
RUN useradd --create-home --uid 1000 equipoise && install -d -o equipoise -m 700 /data
USER equipoise
ENV PATH=/opt/equipoise/bin:$PATH EQUIPOISE_DATA_DIR=/data NUMBA_CACHE_DIR=/home/equipoise/numba
# Compile the inner loops and index the fonts now, so that a container starts warm.
RUN python -c "from worker.compute import warm_up; warm_up(); import matplotlib.figure"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=10)"]
CMD ["equipoise", "serve", "--host", "0.0.0.0"]

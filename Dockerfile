FROM python:3.14-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/heatlink UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-dev --no-install-project
COPY app app
COPY migrations migrations
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home heatlink && install -d -m 700 -o heatlink /data
COPY --from=build /opt/heatlink /opt/heatlink
ENV PATH=/opt/heatlink/bin:$PATH HEATLINK_DATA_DIR=/data NUMBA_CACHE_DIR=/home/heatlink/kernels
USER heatlink
WORKDIR /home/heatlink
# For this processor. On another kind, the first start compiles them again.
RUN heatlink compile
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
ENTRYPOINT ["heatlink"]
CMD ["serve", "--host", "0.0.0.0"]

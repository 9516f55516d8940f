ARG PYTHON=python:3.11-slim

FROM ${PYTHON} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY requirements.txt ./
RUN python -m venv /opt/tidings && /opt/tidings/bin/pip install --only-binary :all: -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN /opt/tidings/bin/pip install --no-deps .

FROM ${PYTHON}
RUN groupadd --gid 10001 tidings \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /data --shell /usr/sbin/nologin tidings \
    && install --directory --owner 10001 --group 10001 --mode 0700 /data /backups
COPY --from=build /opt/tidings /opt/tidings
ENV PATH=/opt/tidings/bin:$PATH TIDINGS_HOST=0.0.0.0 TIDINGS_DATA=/data
USER 10001:10001
# A `tidings.toml` that is mounted here is read by every command.
WORKDIR /etc/tidings
VOLUME /data
EXPOSE 8700
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('TIDINGS_PORT') or 8700)); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tidings"]
CMD ["serve"]

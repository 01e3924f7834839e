# docker build -f docker/Dockerfile --target cpu -t floorcast:cpu .
# docker build -f docker/Dockerfile --target cuda -t floorcast:cuda .

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/floorcast/venv/bin:$PATH \
    HF_HOME=/opt/floorcast/hub \
    FLOORCAST_CACHE=/opt/floorcast/published \
    PYTHONUNBUFFERED=1

FROM base AS install
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY models models
COPY plugins plugins
COPY agent agent
RUN python -m venv /opt/floorcast/venv \
    && pip install --no-cache-dir . \
    && python -m livekit.agents download-files

# Empty, unless `--build-context weights=FOLDER` gives the makers' files in place of the hub.
FROM scratch AS weights

# Only the converted models leave this stage, so the image has no torch.
FROM install AS convert
# hadolint ignore=DL3013
RUN --mount=type=bind,from=weights,target=/weights \
    pip install --no-cache-dir '.[published]' \
    && if [ -n "$(ls /weights)" ]; then floorcast download --from /weights; fi \
    && floorcast download cast firered \
    && chmod -R a+rX "$FLOORCAST_CACHE"

# The two runtimes overwrite each other. CUDA and cuDNN come as wheels; the host gives the driver.
FROM install AS install-cuda
RUN pip uninstall -y onnxruntime \
    && pip install --no-cache-dir 'onnxruntime-gpu[cuda,cudnn]==1.32.*'

FROM base AS run
RUN useradd --uid 10001 --create-home floorcast
USER 10001
ENV HF_HUB_OFFLINE=1
EXPOSE 8081 8082
HEALTHCHECK --start-period=120s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8081/')"]
ENTRYPOINT ["floorcast"]

FROM run AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=install-cuda /opt/floorcast /opt/floorcast
COPY --from=convert /opt/floorcast/published /opt/floorcast/published
CMD ["worker", "--host", "0.0.0.0", "--models", "published", "--device", "cuda"]

FROM run AS cpu
COPY --from=install /opt/floorcast /opt/floorcast
CMD ["worker", "--host", "0.0.0.0"]

FROM python:3.12.8-slim-bookworm AS base
ENV PATH=/opt/backstory/bin:$PATH \
    HF_HOME=/opt/models \
    PYTHONUNBUFFERED=1


FROM base AS build
RUN python -m venv /opt/backstory
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY backstory backstory
COPY service service
COPY tasks tasks
COPY workers workers
RUN --mount=type=cache,target=/root/.cache/pip pip install --prefer-binary --constraint constraints.txt .
WORKDIR /
RUN python -c "from service.index.local_model import fetch; from service.foundation.settings import DEFAULT_LOCAL_MODEL; fetch(DEFAULT_LOCAL_MODEL)"


FROM base
# A new volume takes its owner and mode from these folders.
RUN useradd --uid 10001 --create-home backstory \
    && install -d -o backstory -g backstory -m 700 /data/objects /data/exports /data/tokens
COPY --from=build /opt/backstory /opt/backstory
# Writable, so that BACKSTORY_LOCAL_MODEL can name another model.
COPY --from=build --chown=backstory:backstory /opt/models /opt/models
USER 10001
EXPOSE 8790 5555
CMD ["backstory", "api"]

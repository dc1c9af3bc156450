"""What gunicorn's workers serve."""

import gc
from pathlib import Path

from flask import Flask

from service.api.app import create_app
from service.api.request_metrics import share_between_processes
from service.index.embedders import Embedders
from service.runtime import Runtime
from service.search.haystack.sketch.cache import sketch_cache
from workers.mcp_route import mount_mcp


def create_web_app(runtime: Runtime, metrics: Path) -> Flask:
    share_between_processes(metrics)
    app = create_app(runtime)
    mount_mcp(app)
    gc.freeze()
    return app


def warm(runtime: Runtime) -> None:
    """Get ready for the first search, in the background. This starts threads, so nothing may fork afterwards."""
    runtime.part(Embedders).warm()
    sketch_cache(runtime).keep_warm()

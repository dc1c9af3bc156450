"""Downloads what a stack needs, and then runs the trials in a network namespace that has only loopback."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.stack import Stack

with closing(Stack()) as stack:
    stack.start().stop()
    # Root needs no user namespace, and in one it would lack the user that Postgres runs as.
    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    isolated = ["unshare", "--net", *as_user, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    trials = [sys.executable, "-m", "pytest", "-v", Path(__file__).with_name("trials.py"), *sys.argv[1:]]
    sys.exit(subprocess.call([*isolated, *trials], env=os.environ | {"PREPARED_HOME": str(stack.home)}))

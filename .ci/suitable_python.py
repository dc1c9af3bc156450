"""Fails, and says what to install, unless constraints.txt has wheels for the Python that runs it. `make` asks this."""

import importlib.util
import platform
import sys
import sysconfig

OLDEST, NEWEST = (3, 11), (3, 14)
RECOMMENDED = (3, 13)  # the newest for which Intel Macs and macOS 13 have an onnxruntime
OLDEST_MACOS = 13

on_a_mac = sys.platform == "darwin"
macos = int(platform.mac_ver()[0].partition(".")[0]) if on_a_mac else 0
newest = RECOMMENDED if on_a_mac and (macos <= OLDEST_MACOS or platform.machine() != "arm64") else NEWEST


def dotted(version):
    return ".".join(map(str, version))


# A Python that was built for old Macs calls every newer macOS 10.16.
if 10 < macos < OLDEST_MACOS:
    sys.exit(f"Backstory's server needs macOS {OLDEST_MACOS} or newer.")
if not OLDEST <= sys.version_info[:2] <= newest or sysconfig.get_config_var("Py_GIL_DISABLED"):
    how = "brew install python@" if on_a_mac else "uv python install "
    sys.exit(
        f"Backstory needs Python {dotted(OLDEST)} to {dotted(newest)} here, not free-threaded, and {sys.executable} is "
        f"{dotted(sys.version_info[:2])}. Install one, as with `{how}{dotted(RECOMMENDED)}`, and try again."
    )
if not importlib.util.find_spec("ensurepip"):
    sys.exit(f"{sys.executable} can't make a virtual environment. On Debian and Ubuntu: `apt install python3-venv`.")

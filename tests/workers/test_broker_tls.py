"""A rediss:// broker must prove who it is."""

import shutil
import subprocess

import pytest

from service.foundation.doorbell import Doorbell
from service.foundation.settings import SettingsError, load_settings
from tests.support.installation import free_port


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_the_brokers_certificate_and_name_are_checked(deployment, wait_until):
    key, certificate, port = deployment.folder / "key.pem", deployment.folder / "certificate.pem", free_port()
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    deployment.spawn([deployment.programs / "redis-server", "--port", 0, "--bind", "127.0.0.1", *tls], {"LC_ALL": "C"})
    untrusted = f"rediss://127.0.0.1:{port}/0"
    trusted = f"{untrusted}?ssl_ca_certs={certificate}"

    wait_until(lambda: Doorbell(trusted).fault() is None)
    for url in (untrusted, trusted.replace("127.0.0.1", "localhost")):
        assert "certificate" in Doorbell(url).fault()
    refusing = deployment.start("worker", "--queues", "ingest", env={"BACKSTORY_BROKER": untrusted})
    deployment.start("worker", "--queues", "flush", env={"BACKSTORY_BROKER": trusted})
    deployment.start("api", env={"BACKSTORY_BROKER": trusted})
    assert deployment.api().job("POST", "/v2/memories", scope="user", content="Prefers tabs.")["uid"]
    wait_until(lambda: "CERTIFICATE_VERIFY_FAILED" in refusing.log.read_text())


@pytest.mark.parametrize("value", ["requierd", "true", ""])
def test_a_misspelt_check_does_not_turn_checking_off(value):
    with pytest.raises(SettingsError, match="ssl_cert_reqs"):
        load_settings({"BACKSTORY_BROKER": f"rediss://cache.invalid/0?ssl_cert_reqs={value}"})

"""A module that is first imported during a request can fail to load there."""

import sys

import httpx
import psutil
import pytest

from tests.support import bearer, ok, problem, serving

FAULT = {"operation": "sessions.list", "effect": "error", "status": 502}


@pytest.mark.skipif(sys.platform != "linux", reason="it changes another process's limit")
def test_the_connection_the_faults_and_the_audit_outlast_a_lack_of_descriptors():
    def local_port(response):
        return response.extensions["network_stream"].get_extra_info("client_addr")[1]

    project = "/__mock/projects/default"
    with serving() as server, httpx.Client(base_url=server.url, headers=bearer("ct_local")) as http:
        port = local_port(http.get("/__mock/health"))
        process = psutil.Process(server.pid)
        limits = process.rlimit(psutil.RLIMIT_NOFILE)
        process.rlimit(psutil.RLIMIT_NOFILE, (3, limits[1]))
        ok(http.get("/sessions?limt=1"))
        refusal = http.post(f"{project}/faults", json=FAULT)
        assert "Too many open files" in problem(refusal, 500, "internal")
        process.rlimit(psutil.RLIMIT_NOFILE, limits)

        ok(http.post(f"{project}/faults", json=FAULT))
        assert http.get("/sessions").status_code == 502
        audit = http.get(f"{project}/audit")
        assert [finding["rule"] for finding in ok(audit)["findings"]] == ["unknown-field"]
        assert local_port(audit) == port

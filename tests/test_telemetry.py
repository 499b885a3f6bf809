"""`--otel`, against loopback collectors that decode with the official OTLP protobufs."""

import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from support.rig import PATIENCE, ROOT, contract, tool, verdict_in

Spans = trace_service_pb2.ExportTraceServiceRequest
Metrics = metrics_service_pb2.ExportMetricsServiceRequest
TRACE, PARENT = "ab" * 16, "cd" * 8
META = {
    "traceparent": f"00-{TRACE}-{PARENT}-01",
    "tracestate": "user=canary-state",
    "baggage": "user=canary-baggage",
}


class Collector:
    def __init__(self):
        self.exports = []

    def Export(self, request, _context):
        self.exports.append(request)
        return trace_service_pb2.ExportTraceServiceResponse()  # empty, as that for metrics is

    @property
    def spans(self):
        groups = [g for e in self.exports if isinstance(e, Spans) for g in e.resource_spans]
        return [span for group in groups for scope in group.scope_spans for span in scope.spans]

    @property
    def metrics(self):
        groups = [g for e in self.exports if isinstance(e, Metrics) for g in e.resource_metrics]
        return {m.name: m for g in groups for scope in g.scope_metrics for m in scope.metrics}


def attributes(holder):
    return {
        each.key: each.value.string_value or [v.string_value for v in each.value.array_value.values]
        for each in holder.attributes
    }


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def over_http():
    collector = Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            kind = {"/v1/traces": Spans, "/v1/metrics": Metrics}[self.path]
            body = self.rfile.read(int(self.headers["Content-Length"]))
            collector.exports.append(kind.FromString(body))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        collector.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        yield collector
        server.shutdown()


@pytest.fixture
def over_grpc():
    collector = Collector()
    with ThreadPoolExecutor(2) as threads:
        server = grpc.server(threads)
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
        metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(collector, server)
        port = server.add_insecure_port("127.0.0.1:0")
        collector.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        }
        server.start()
        yield collector
        server.stop(0).wait()


@pytest.mark.parametrize("protocol", ["over_http", "over_grpc"])
def test_the_export_has_every_verdict_and_no_value(rig, api, request, protocol):
    collector = request.getfixturevalue(protocol)
    api.records = {"/records/canary-id": {"title": "canary-stored"}}
    flags = rig.protect(create=contract(api.url, timeout_ms=2000, token_env="READ_TOKEN"))
    env = {"READ_TOKEN": "canary-token", "OTEL_EXPERIMENTAL_RESOURCE_DETECTORS": "process"}
    env |= collector.env | {"OTEL_RESOURCE_ATTRIBUTES": "team=blue"}
    server = [*rig.server, "canary-command-line"]
    guard = rig.start("--otel", "--mode", "enforce", *flags, server=server, env=env)
    for name, title in ("create", "canary-stored"), ("create", "canary-sent"), ("canary-tool", ""):
        guard.ask(
            "tools/call", name=name, arguments={"id": "canary-id", "title": title}, _meta=META
        )
    assert guard.close() == 0

    assert not [export for export in collector.exports if b"canary" in export.SerializeToString()]
    pinned, passed, failed, held = collector.spans
    assert (pinned.name, pinned.parent_span_id) == ("fourgate.gate create", b"")
    for span in passed, failed, held:
        assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
    assert [span.status.code for span in (passed, failed, held)] == [0, 2, 2]
    assert attributes(failed) == {
        "mcp.method.name": "tools/call",
        "gen_ai.tool.name": "create",
        "error.type": "field_mismatch",
        "fourgate.server": "s",
        "fourgate.mode": "enforce",
        "fourgate.status": "fail",
        "fourgate.reason": "field_mismatch",
        "fourgate.checked_fields": ["record_id", "title"],
        "fourgate.mismatched_fields": ["title"],
    }
    assert attributes(held)["fourgate.change_kinds"] == ["tool-unlisted"]

    def counts(metric, label):
        points = collector.metrics[metric].sum.data_points
        return {attributes(point)[label]: point.as_int for point in points}

    assert counts("fourgate.outcomes", "fourgate.status") == {"pass": 1, "fail": 1}
    assert counts("fourgate.gate.decisions", "fourgate.decision") == {"ALLOW": 1, "DENY": 1}
    assert len(collector.metrics["fourgate.check.duration"].histogram.data_points) == 2
    spans = next(export for export in collector.exports if isinstance(export, Spans))
    resource = attributes(spans.resource_spans[0].resource)
    assert resource.pop("service.instance.id")
    assert resource == {"service.name": "fourgate", "team": "blue"}


@pytest.mark.parametrize("traceparent", [7, "nonsense", None])
def test_a_bad_traceparent_starts_a_new_trace(rig, over_http, traceparent):
    guard = rig.start("--otel", env=over_http.env)
    guard.ask("tools/call", name="absent", _meta={"traceparent": traceparent})
    assert guard.close() == 0
    assert [span.parent_span_id for span in over_http.spans] == [b"", b""]


def test_a_tool_name_that_is_not_unicode_does_not_spoil_the_export(rig, over_http):
    rig.serve([tool(), tool("odd\ud800")])
    guard = rig.start("--otel", env=over_http.env)
    guard.call()
    guard.close()
    assert len(over_http.spans) == 2
    assert len(over_http.metrics["fourgate.gate.decisions"].sum.data_points) == 2


def test_off_by_default_and_not_even_imported(rig, over_http):
    guard = rig.start(env=over_http.env | {"PYTHONPROFILEIMPORTTIME": "1"})
    guard.call()
    guard.close()
    assert "fourgate.proxy._runtime.log" in guard.stderr
    assert "opentelemetry" not in guard.stderr
    assert not over_http.exports


@pytest.mark.parametrize(
    ("env", "kinds"),
    [
        ({"OTEL_SDK_DISABLED": "true"}, set()),
        ({"OTEL_TRACES_EXPORTER": "none"}, {Metrics}),
        ({"OTEL_METRICS_EXPORTER": "none"}, {Spans}),
    ],
)
def test_the_standard_switches_turn_signals_off(rig, over_http, env, kinds):
    guard = rig.start("--otel", env=over_http.env | env)
    guard.call()
    guard.close()
    assert set(map(type, over_http.exports)) == kinds
    assert rig.records("gate")


@pytest.mark.parametrize(
    ("prelude", "env", "message"),
    [
        ("sys.modules['opentelemetry'] = None", {}, 'pip install ".[otel]"'),
        ("", {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, "Use http/protobuf or grpc"),
        ("", {"OTEL_TRACES_EXPORTER": "console"}, "Use otlp or none"),
        ("", {"OTEL_BSP_MAX_QUEUE_SIZE": "-1"}, "an OTEL_ variable cannot be used"),
        ("", {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization: canary"}, "should be NAME=VALUE"),
    ],
)
def test_what_cannot_work_exits_2_before_the_server_starts(rig, over_http, prelude, env, message):
    program = f"import sys\n{prelude}\nfrom fourgate.cli import main\nmain()"
    command = [sys.executable, "-c", program, *rig.command("--otel")[3:]]
    env = os.environ | over_http.env | env
    done = subprocess.run(command, env=env, input="", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert "canary" not in done.stderr
    assert not rig.script.with_suffix(".seen").exists()


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize("listens", [True, False], ids=["hanging", "dead"])
@pytest.mark.timers(last_export=0.1)
def test_a_collector_that_never_answers_holds_up_no_call_and_no_exit(rig, api, protocol, listens):
    """One wait for the exporter's hour would outlast the rig's patience."""
    with socket.socket() as collector:
        collector.bind(("127.0.0.1", 0))
        if listens:
            collector.listen()
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",
            "OTEL_BSP_SCHEDULE_DELAY": "1",
            "OTEL_METRIC_EXPORT_INTERVAL": "10",
        }
        flags = rig.protect(create=contract(api.url, timeout_ms=2000))
        guard = rig.start("--otel", "--mode", "enforce", *flags, env=env)
        for _ in range(20):
            assert verdict_in(guard.call(title="A"))["kind"] == "outcome_failed"
        assert guard.close() == 0
    assert len(rig.outcomes()) == 20


TRACED = """
import asyncio, json, sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from support.clients import mcp, parameters, wrap

async def main():
    async with wrap(mcp.Client(parameters(sys.argv[2:])), **json.loads(sys.argv[1])) as client:
        with TracerProvider().get_tracer("agent").start_as_current_span("step") as span:
            await client.call_tool("create", {"title": "A"})
    print(trace.format_span_id(span.get_span_context().span_id))
    print(type(trace.get_tracer_provider()).__name__)

asyncio.run(main())
"""


def test_wrap_joins_the_callers_span_and_leaves_the_global_provider_alone(rig, api, over_http):
    pytest.importorskip("mcp")
    _, contracts = rig.protect(create=contract(api.url, timeout_ms=2000))
    options = json.dumps({"server": "s", "contracts": str(contracts), "otel": True})
    command, env = [sys.executable, "-c", TRACED, options, *rig.server], os.environ | over_http.env
    output = subprocess.check_output(command, env=env, cwd=ROOT / "tests", timeout=PATIENCE)
    parent, provider = output.decode().split()
    [span] = [span for span in over_http.spans if span.name == "fourgate.outcome create"]
    assert (span.parent_span_id.hex(), provider) == (parent, "ProxyTracerProvider")

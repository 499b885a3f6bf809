"""Outcomes and gate decisions as OpenTelemetry spans and metrics. Needs the `otel` extra.

The providers are Fourgate's own, never the global ones, which belong to the program around it.
"""

import atexit
import os
import re
import threading
import time
import uuid
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from fourgate.core import ConfigError, JsonObject
from fourgate.core.drift import ChangeKind
from fourgate.core.files import one_line
from fourgate.core.records import GateRecord, OutcomeRecord, Record

EXIT_PATIENCE = 1.5
_PROTOCOLS = {"http/protobuf": "http", "grpc": "grpc"}
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30)
_UNCONFIRMED = {ChangeKind.TOOL_UNLISTED, ChangeKind.INTERNAL_ERROR}
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+[ \t]*=[ !#-+\--:<-\[\]-~]*", re.ASCII)
_W3C = TraceContextTextMapPropagator()


class Telemetry:
    """Exports from the SDK's background threads, so that no collector can hold up a call."""

    def __init__(self) -> None:
        _check_headers()
        spans = _exporter("TRACES", "trace_exporter", "OTLPSpanExporter")
        metrics = _exporter("METRICS", "metric_exporter", "OTLPMetricExporter")
        # Not Resource.create: its detectors can add the command line. Each process needs an id of
        # its own, or the counters of two guards would be read as one.
        own = {"service.name": "fourgate", "service.instance.id": str(uuid.uuid4())}
        resource = Resource(own).merge(OTELResourceDetector().detect())
        tracing = TracerProvider(resource=resource, shutdown_on_exit=False)
        if spans:
            tracing.add_span_processor(BatchSpanProcessor(spans))
        readers = [PeriodicExportingMetricReader(metrics)] if metrics else []
        metering = MeterProvider(readers, resource, shutdown_on_exit=False)
        _briefly_at_exit(tracing.shutdown, metering.shutdown)

        self._tracer, meter = tracing.get_tracer("fourgate"), metering.get_meter("fourgate")
        self._outcomes = meter.create_counter(
            "fourgate.outcomes", "{call}", "Protected calls, by verdict."
        )
        self._decisions = meter.create_counter(
            "fourgate.gate.decisions", "{decision}", "First pins, changes found and calls held."
        )
        self._durations = meter.create_histogram(
            "fourgate.check.duration",
            "s",
            "From the server's answer to the verdict.",
            explicit_bucket_boundaries_advisory=_SECONDS,
        )

    def current_trace(self) -> JsonObject:
        """The `_meta` that names the span which the calling code is in."""
        carrier: JsonObject = {}
        _W3C.inject(carrier)
        return carrier

    def export(self, record: Record, meta: JsonObject | None) -> None:
        # Only traceparent: tracestate and baggage hold the caller's values.
        traceparent = (meta or {}).get("traceparent")
        carrier = {"traceparent": traceparent} if isinstance(traceparent, str) else {}
        parent = _W3C.extract(carrier, Context())
        if isinstance(record, OutcomeRecord):
            self._outcome(record, parent)
        elif isinstance(record, GateRecord):
            self._decision(record, parent)

    def _outcome(self, record: OutcomeRecord, parent: Context) -> None:
        labels = {
            "mcp.method.name": "tools/call",
            "gen_ai.tool.name": record.tool,
            "fourgate.server": record.server,
            "fourgate.mode": record.mode,
            "fourgate.status": record.status,
            "fourgate.reason": record.reason_code,
        }
        seconds = (record.gate_ms or 0) / 1000
        self._outcomes.add(1, labels, parent)
        self._durations.record(seconds, labels, parent)
        fields = {
            "fourgate.checked_fields": record.checked_fields,
            "fourgate.mismatched_fields": record.mismatched_fields or [],
        }
        error = record.reason_code if record.status == "fail" else None
        self._span("fourgate.outcome", record, labels | fields, parent, error, seconds)

    def _decision(self, record: GateRecord, parent: Context) -> None:
        labels = {
            "fourgate.server": record.server,
            "fourgate.occasion": record.occasion,
            "fourgate.decision": str(record.decision),
            "fourgate.posture": str(record.posture),
        }
        held = record.occasion == "held_call"
        if held:
            labels["mcp.method.name"] = "tools/call"
        # A name that no list confirms is whatever the model wrote.
        if record.tool and not _UNCONFIRMED & set(record.change_kinds):
            labels["gen_ai.tool.name"] = one_line(record.tool)
        self._decisions.add(1, labels, parent)
        kinds = {"fourgate.change_kinds": record.change_kinds}
        error = "contract_drift" if held else None
        self._span("fourgate.gate", record, labels | kinds, parent, error)

    def _span(
        self,
        name: str,
        record: Record,
        attributes: dict[str, Any],
        parent: Context,
        error: str | None,
        seconds: float = 0,
    ) -> None:
        name = f"{name} {attributes.get('gen_ai.tool.name', '')}".strip()
        end = int(record.timestamp * 1e9)
        start = end - int(seconds * 1e9)
        span = self._tracer.start_span(name, parent, attributes=attributes, start_time=start)
        if error:
            span.set_attribute("error.type", error)
            span.set_status(StatusCode.ERROR)
        span.end(end)


@cache
def shared() -> Telemetry:
    """The one exporter of this process, however many sessions it wraps."""
    try:
        return Telemetry()
    except (ValueError, OSError) as error:
        raise ConfigError(f"an OTEL_ variable cannot be used: {error}") from error


def _check_headers() -> None:
    """The SDK would print a malformed header, secret and all."""
    for signal in ("", "TRACES_", "METRICS_"):
        name = f"OTEL_EXPORTER_OTLP_{signal}HEADERS"
        headers = filter(str.strip, os.environ.get(name, "").split(","))
        if not all(_HEADER.fullmatch(header.strip()) for header in headers):
            raise ConfigError(
                f"{name} should be NAME=VALUE pairs, URL-encoded and joined by commas."
            )


def _exporter(signal: str, module: str, name: str) -> Any:
    chosen = _setting(f"OTEL_{signal}_EXPORTER") or "otlp"
    if _setting("OTEL_SDK_DISABLED") == "true" or chosen == "none":
        return None
    if "otlp" not in map(str.strip, chosen.split(",")):
        raise ConfigError(f"OTEL_{signal}_EXPORTER: {chosen!r} is not supported. Use otlp or none.")
    variables = f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"
    variable = next(filter(_setting, variables), "")
    protocol = _setting(variable) or "http/protobuf"
    if protocol not in _PROTOCOLS:
        raise ConfigError(f"{variable}: {protocol!r} is not supported. Use http/protobuf or grpc.")
    package = f"opentelemetry.exporter.otlp.proto.{_PROTOCOLS[protocol]}"
    return getattr(import_module(f"{package}.{module}"), name)()


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _briefly_at_exit(*jobs: Callable[[], object]) -> None:
    """Run the jobs side by side at exit, and leave behind any that a collector keeps waiting."""
    exiting = threading.Event()

    def run(job: Callable[[], object]) -> None:
        exiting.wait()
        job()

    def finish() -> None:
        exiting.set()
        deadline = time.monotonic() + EXIT_PATIENCE
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))

    # Started now, because Python starts no thread once it is exiting.
    threads = [threading.Thread(target=run, args=[job], daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    atexit.register(finish)

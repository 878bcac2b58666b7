"""Ships logs with OpenTelemetry's SDK, to where its variables say. The last has text for its order's number."""

from opentelemetry import trace
from opentelemetry._logs import SeverityNumber
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor

provider = LoggerProvider()
provider.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter(timeout=60)))
logger = provider.get_logger("orders")
span = trace.NonRecordingSpan(trace.SpanContext(0x5B8EFFF798038103D269B633813FC60C, 7, is_remote=False))
for order in [*range(1000), "last"]:
    logger.emit(
        timestamp=1_798_185_600_000_000_000,
        severity_number=SeverityNumber.WARN,
        body={"paid": True, "lines": [1.5, "订单"]},
        attributes={"order": order},
        context=trace.set_span_in_context(span),
    )
provider.shutdown()

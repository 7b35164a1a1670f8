//! Logs, traces and metrics.

pub mod metrics;

use std::{collections::HashMap, io::IsTerminal};

use anyhow::Context;
use opentelemetry::{
    propagation::TextMapPropagator,
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

const TRACEPARENT: &str = "traceparent";

#[derive(Debug, Clone, Copy, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// Text for a person, and JSON for a collector.
    pub fn for_stderr() -> Self {
        if std::io::stderr().is_terminal() { Self::Text } else { Self::Json }
    }
}

/// Sends the last spans when it is dropped.
pub struct Telemetry(SdkTracerProvider);

/// Sets up logging and tracing. `level` applies if `RUST_LOG` is unset. Call this outside the async
/// runtime, because the exporter has its own thread and a blocking client.
pub fn start(level: &str, format: LogFormat) -> anyhow::Result<Telemetry> {
    let directives =
        setting("RUST_LOG").unwrap_or(format!("warn,kube_client=off,kratchet={level}"));
    let wanted: Targets = directives.parse().context("RUST_LOG")?;
    let ours = Targets::new().with_target("kratchet", Level::INFO);
    // Spans always pass this filter. They carry the request and upgrade ids, which the remaining
    // log lines need even when the level is `warn`.
    let is_logged = {
        let wanted = wanted.clone();
        filter_fn(move |it| it.is_span() || wanted.would_enable(it.target(), it.level()))
    };
    // This global filter is needed besides the per-layer ones. sqlx asks whether its events are
    // enabled without emitting one, and with per-layer filters alone that would drop the next log
    // line.
    let is_logged_or_traced = {
        let both = [wanted, ours.clone()];
        filter_fn(move |it| {
            both.iter().any(|targets| targets.would_enable(it.target(), it.level()))
        })
    };
    let logs = match format {
        LogFormat::Text => tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal())
            .boxed(),
        LogFormat::Json => json_subscriber::layer()
            .with_writer(std::io::stderr)
            .flatten_event(true)
            .with_current_span(false)
            .with_span_list(false)
            .flatten_span_list_on_top_level(true)
            .boxed(),
    };
    let provider = tracer_provider().context("the OTEL_EXPORTER_OTLP settings")?;
    // A span is entered each time that its future is polled, so work on entering adds up. Nothing
    // reads OpenTelemetry's own current context, and only an exported span needs attributes.
    let is_exported = exports_traces();
    let traces = (tracing_opentelemetry::layer().with_tracer(provider.tracer("kratchet")))
        .with_context_activation(false)
        .with_tracked_inactivity(is_exported)
        .with_location(is_exported)
        .with_threads(is_exported)
        .with_target(is_exported)
        .with_filter(ours);
    tracing_subscriber::registry()
        .with(logs.with_filter(is_logged))
        .with(traces)
        .with(is_logged_or_traced)
        .try_init()?;
    Ok(Telemetry(provider))
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Traces are exported only if an OTLP endpoint is configured. Log lines get trace ids either way.
fn exports_traces() -> bool {
    let endpoint =
        setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(setting("OTEL_EXPORTER_OTLP_ENDPOINT"));
    let is_disabled =
        setting("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    endpoint.is_some() && !is_disabled
}

fn tracer_provider() -> anyhow::Result<SdkTracerProvider> {
    let name = setting("OTEL_SERVICE_NAME").unwrap_or("kratchet".to_owned());
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name(name).build());
    if !exports_traces() {
        return Ok(provider.build());
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
    Ok(provider.with_batch_exporter(exporter).build())
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        // Together with the graceful shutdown, this fits in the 30 seconds that a stopping process
        // has.
        if let Err(error) = self.0.shutdown_with_timeout(std::time::Duration::from_secs(2)) {
            tracing::warn!(%error, "could not send the last spans");
        }
    }
}

/// Makes a new span part of the trace that `traceparent` names, or of a new trace if there is none,
/// and fills in its `trace_id` field.
pub fn continue_trace(span: &Span, traceparent: Option<&str>) {
    if let Some(header) = traceparent {
        let carrier = HashMap::from([(TRACEPARENT.to_owned(), header.to_owned())]);
        // This fails only where there is no tracer, as in tests.
        let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
    span.record(
        "trace_id",
        tracing::field::display(span.context().span().span_context().trace_id()),
    );
}

/// The current span as a W3C `traceparent` value, so that a job can continue the trace later.
pub fn traceparent() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}

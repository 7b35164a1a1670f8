//! Logs, traces and metrics. No metric names a cluster, since `/metrics` is open.

use std::{io::IsTerminal, sync::LazyLock};

use anyhow::Context;
use opentelemetry::{
    KeyValue,
    metrics::{Counter, Gauge, MeterProvider},
    trace::TracerProvider,
};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};
use tracing_subscriber::{EnvFilter, layer::SubscriberExt, util::SubscriberInitExt};

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

/// `level` holds where `RUST_LOG` is unset. Call this outside the async runtime: the exporter has
/// its own thread and a blocking client.
pub fn start(level: &str) -> anyhow::Result<Telemetry> {
    let directives = std::env::var("RUST_LOG").ok().filter(|it| !it.is_empty());
    let filter = EnvFilter::try_new(directives.unwrap_or(format!("warn,kratchet={level}")))
        .context("RUST_LOG")?;
    let logs = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    let provider = tracer_provider().context("the OTEL_EXPORTER_OTLP settings")?;
    let traces = provider
        .as_ref()
        .map(|it| tracing_opentelemetry::layer().with_tracer(it.tracer("kratchet")));
    tracing_subscriber::registry().with(filter).with(logs).with(traces).try_init()?;
    Ok(Telemetry(provider))
}

/// Traces leave the process only for an endpoint that the operator has named.
fn tracer_provider() -> anyhow::Result<Option<SdkTracerProvider>> {
    let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let endpoint =
        setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(setting("OTEL_EXPORTER_OTLP_ENDPOINT"));
    if endpoint.is_none()
        || setting("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"))
    {
        return Ok(None);
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
    let name = setting("OTEL_SERVICE_NAME").unwrap_or("kratchet".to_owned());
    let resource = Resource::builder().with_service_name(name).build();
    Ok(Some(
        SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build(),
    ))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|provider| provider.shutdown()) {
            tracing::warn!(%error, "could not send the last spans");
        }
    }
}

struct Metrics {
    registry: prometheus::Registry,
    vendor_calls: Counter<u64>,
    upgrades: Gauge<i64>,
    _provider: SdkMeterProvider,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let registry = prometheus::Registry::new();
    let reader = opentelemetry_prometheus::exporter()
        .with_registry(registry.clone())
        .without_target_info()
        .build();
    let provider =
        SdkMeterProvider::builder().with_reader(reader.expect("the registry is new")).build();
    let meter = provider.meter("kratchet");
    Metrics {
        registry,
        vendor_calls: meter
            .u64_counter("kratchet_vendor_calls")
            .with_description("Calls to vendors from this process")
            .build(),
        upgrades: meter
            .i64_gauge("kratchet_upgrades")
            .with_description("Upgrades in the database")
            .build(),
        _provider: provider,
    }
});

pub fn count_vendor_call(vendor: &'static str, status: Option<reqwest::StatusCode>) {
    let outcome = match status.map(|status| status.as_u16()) {
        None => "unanswered",
        Some(200..300) => "ok",
        Some(429) => "throttled",
        Some(400..500) => "refused",
        Some(_) => "error",
    };
    METRICS
        .vendor_calls
        .add(1, &[KeyValue::new("vendor", vendor), KeyValue::new("outcome", outcome)]);
}

pub fn set_upgrade_count(state: String, count: i64) {
    METRICS.upgrades.record(count, &[KeyValue::new("state", state)]);
}

pub fn metrics_text() -> String {
    prometheus::TextEncoder::new().encode_to_string(&METRICS.registry.gather()).unwrap_or_default()
}

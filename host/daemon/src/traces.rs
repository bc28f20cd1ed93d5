//! Sends traces by OTLP over HTTP, as the standard `OTEL_*` variables say. With none of them set, there are no traces.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use opentelemetry::KeyValue;
use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};

const NAME: &str = "tholepin";
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The value of the variable for traces, or else of the one for all signals.
fn otlp(setting: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn are_wanted() -> Result<bool> {
    let are_wanted = match variable("OTEL_TRACES_EXPORTER").as_deref() {
        _ if variable("OTEL_SDK_DISABLED").as_deref() == Some("true") => false,
        None => otlp("ENDPOINT").is_some(),
        Some("otlp") => true,
        Some("none") => false,
        Some(other) => bail!("OTEL_TRACES_EXPORTER is {other:?}: set it to otlp or none"),
    };
    match otlp("PROTOCOL").filter(|protocol| are_wanted && protocol != "http/protobuf") {
        Some(other) => bail!(
            "OTEL_EXPORTER_OTLP_PROTOCOL is {other:?}: set it to http/protobuf, which collectors take on port 4318"
        ),
        None => Ok(are_wanted),
    }
}

/// Warns once each time that the collector stops taking spans.
#[derive(Debug)]
struct Reporting {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.exporter.export(batch).await;
        // The error can quote the endpoint's credentials.
        if !self.is_failing.swap(result.is_err(), Ordering::Relaxed) && result.is_err() {
            tracing::warn!(
                "cannot send traces: check that a collector takes OTLP over HTTP at OTEL_EXPORTER_OTLP_ENDPOINT"
            );
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

/// Traces that are being sent.
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// Turns traces on, if the environment asks for them. A platform may set the variables for all its pods, so one
    /// that does not fit is only a warning.
    pub fn start() -> Option<Traces> {
        Traces::configured().inspect_err(|error| tracing::warn!(%error, "traces are off")).ok()?
    }

    fn configured() -> Result<Option<Traces>> {
        if !are_wanted()? {
            return Ok(None);
        }
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
        let exporter = exporter.ok().context("an OTEL_EXPORTER_OTLP_ variable is not valid")?;
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
        let name = (!is_named).then(|| KeyValue::new("service.name", NAME));
        let resource = Resource::builder()
            .with_attributes(name)
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(Reporting { exporter, is_failing: AtomicBool::new(false) })
            .build();
        tholepin_cluster::trace::install(BoxedTracer::new(Box::new(provider.tracer(NAME))));
        Ok(Some(Traces(provider)))
    }
}

/// Sends the last spans.
impl Drop for Traces {
    fn drop(&mut self) {
        let _ = tokio::task::block_in_place(|| self.0.shutdown_with_timeout(FLUSH_TIMEOUT));
    }
}

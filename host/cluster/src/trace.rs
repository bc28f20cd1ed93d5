//! The spans of a trace. Until [`install`] is called, and outside a reconcile, nothing is recorded or sent on.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderValue};
use opentelemetry::context::{FutureExt, WithContext};
use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, Value};

static TRACER: OnceLock<BoxedTracer> = OnceLock::new();

/// Turns traces on.
pub fn install(tracer: BoxedTracer) {
    let _ = TRACER.set(tracer);
}

/// A span, or none. It ends when its last clone is dropped.
#[derive(Clone, Default)]
pub struct Span(Context);

impl Span {
    /// The span that the running task is [within](Span::around).
    pub fn current() -> Span {
        Span(Context::current())
    }

    fn start(&self, builder: impl FnOnce() -> SpanBuilder) -> Span {
        let start = |tracer: &BoxedTracer| self.0.with_span(tracer.build_with_context(builder(), &self.0));
        Span(TRACER.get().map(start).unwrap_or_default())
    }

    /// The root of a new trace, whose first child is the wait that has just ended.
    pub fn after_wait(name: impl FnOnce() -> String, waited: Duration) -> Span {
        let began = || SystemTime::now() - waited;
        let root = Span::default().start(|| SpanBuilder::from_name(name()).with_start_time(began()));
        root.start(|| SpanBuilder::from_name("wait").with_start_time(began()));
        root
    }

    fn child(builder: impl FnOnce() -> SpanBuilder) -> Span {
        Some(Span::current()).filter(Span::exists).map(|parent| parent.start(builder)).unwrap_or_default()
    }

    /// A child of the current span, for a step in this process.
    pub fn step(name: &'static str) -> Span {
        Span::child(|| SpanBuilder::from_name(name))
    }

    /// A child of the current span, for an HTTP request. Its context is added to `headers`.
    pub fn request(method: &http::Method, headers: &mut HeaderMap) -> Span {
        let span = Span::child(|| SpanBuilder::from_name(method.to_string()).with_kind(SpanKind::Client));
        span.note("http.request.method", || method.to_string());
        if span.exists() {
            let context = span.0.span().span_context().clone();
            let parent =
                format!("00-{}-{}-{:02x}", context.trace_id(), context.span_id(), context.trace_flags());
            headers.extend(HeaderValue::try_from(parent).map(|parent| (TRACEPARENT, parent)));
        }
        span
    }

    fn exists(&self) -> bool {
        self.0.has_active_span()
    }

    /// The id of its trace, in hexadecimal.
    pub fn trace_id(&self) -> Option<String> {
        self.exists().then(|| self.0.span().span_context().trace_id().to_string())
    }

    /// Sets an attribute. It must hold nothing that a plugin or an object has written, which may be a secret.
    pub fn note<V: Into<Value>>(&self, key: &'static str, value: impl FnOnce() -> V) {
        if self.0.span().is_recording() {
            self.0.span().set_attribute(KeyValue::new(key, value()));
        }
    }

    /// Notes the status of a request's answer, or that none came.
    pub fn note_answer(&self, status: Option<u16>) {
        status.inspect(|status| self.note("http.response.status_code", || i64::from(*status)));
        if status.is_none_or(|status| status >= 400) {
            self.fail(status.map_or("no answer", |_| ""));
        }
    }

    /// Marks it as failed.
    pub fn fail(&self, reason: &str) {
        if self.0.span().is_recording() {
            self.0.span().set_status(Status::error(reason.to_owned()));
        }
    }

    /// `work`, with this as its current span.
    pub fn around<F: Future>(&self, work: F) -> WithContext<F> {
        work.with_context(self.0.clone())
    }
}

/// The W3C header that carries a span's context.
const TRACEPARENT: http::HeaderName = http::HeaderName::from_static("traceparent");

//! The log, on standard error. Each entry is one line with flat fields, the plugin's and the
//! object's among them, and no text in it can start another line or steer a terminal.

use std::fmt::{self, Write as _};
use std::io::{IsTerminal, Write as _};

use serde_json::Value;
use tholepin_model::text::printable;
use tholepin_runtime::plugin::PLUGIN_TARGET;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// How entries are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

/// Starts the log. `THOLEPIN_LOG` sets the host's own level. Libraries stay silent: what they say
/// of requests may hold credentials, and their errors reach the log through ours.
pub fn start_logging(format: LogFormat) {
    let level =
        std::env::var("THOLEPIN_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let targets = Targets::new().with_target("tholepin", level).with_target(PLUGIN_TARGET, Level::DEBUG);
    let colour =
        std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let subscriber = tracing_subscriber::registry().with(targets).with(Lines { format, colour });
    // It fails only if the log has been started already.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

#[derive(Clone, Default)]
struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    fn set(&mut self, name: &'static str, value: Value) {
        self.0.retain(|(known, _)| *known != name);
        self.0.push((name, value));
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}").into());
    }
    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value.into());
    }
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value.into());
    }
}

struct Lines {
    format: LogFormat,
    colour: bool,
}

impl Lines {
    fn render(&self, level: Level, Fields(mut fields): Fields) -> Result<String, fmt::Error> {
        let (mut line, now) = (String::with_capacity(256), jiff::Timestamp::now());
        fields.sort_by_key(|(name, _)| *name != "message");
        if self.format == LogFormat::Json {
            write!(line, r#"{{"timestamp":"{now:.3}","level":"{level}""#)?;
            fields.iter().try_for_each(|(name, value)| write!(line, r#","{name}":{value}"#))?;
            // JSON lets these through, and a terminal obeys them.
            let escape = |c: char| if c.is_control() { format!("\\u{:04x}", c as u32) } else { c.into() };
            return Ok(if line.contains(char::is_control) {
                line.chars().map(escape).collect()
            } else {
                line
            } + "}\n");
        }
        let paint = |code| if self.colour { (code, "\x1b[0m") } else { ("", "") };
        let ((dim, plain), (tint, _)) = (
            paint("\x1b[2m"),
            paint(match level {
                Level::ERROR => "\x1b[31m",
                Level::WARN => "\x1b[33m",
                _ => "\x1b[32m",
            }),
        );
        write!(line, "{dim}{now:.3}{plain} {tint}{level:5}{plain}")?;
        for (name, value) in &fields {
            match value.as_str() {
                Some(text) if *name == "message" => write!(line, " {}", printable(text))?,
                Some(text) if text.contains([' ', '"']) => {
                    write!(line, " {dim}{name}={plain}\"{}\"", printable(text).replace('"', "\\\""))?
                }
                Some(text) => write!(line, " {dim}{name}={plain}{}", printable(text))?,
                None => write!(line, " {dim}{name}={plain}{value}")?,
            }
        }
        Ok(line + "\n")
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let span = context.event_span(event);
        let mut fields = span.and_then(|span| span.extensions().get::<Fields>().cloned()).unwrap_or_default();
        event.record(&mut fields);
        if let Ok(line) = self.render(*event.metadata().level(), fields) {
            // A closed or full log must not stop the controllers.
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }
}

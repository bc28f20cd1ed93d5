//! The log, on standard error. Each entry is one line with flat fields, the plugin's and the
//! object's among them, and no text in it can start another line or steer a terminal.
//!
//! tracing-subscriber collects the fields. The layout of a line is ours, because its own formats nest
//! a span's fields, and let line breaks or terminal controls through.

use std::fmt::{self, Write as _};
use std::io::IsTerminal;

use serde_json::{Map, Value};
use tholepin_model::text::printable;
use tholepin_runtime::plugin::PLUGIN_TARGET;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

pub(crate) mod queue;
pub mod recent;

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
pub fn start_logging(format: LogFormat, kept_bytes: usize) {
    recent::set_size(kept_bytes);
    let level =
        std::env::var("THOLEPIN_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let targets = Targets::new().with_target("tholepin", level).with_target(PLUGIN_TARGET, Level::DEBUG);
    let colour =
        std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let lines = tracing_subscriber::fmt::layer()
        .fmt_fields(JsonFields::new())
        .event_format(Layout { format, colour })
        .with_writer(queue::writer);
    // It fails only if the log has been started already.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(targets).with(lines));
}

struct Layout {
    format: LogFormat,
    colour: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for Layout {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let parse = |json: &str| serde_json::from_str::<Map<String, Value>>(json).unwrap_or_default();
        let (mut names, mut values) = (vec!["message"], Map::new());
        if let Some(span) = context.parent_span() {
            names.extend(span.fields().iter().map(|field| field.name()));
            values.extend(
                span.extensions()
                    .get::<FormattedFields<JsonFields>>()
                    .into_iter()
                    .flat_map(|json| parse(json)),
            );
        }
        let mut json = String::new();
        context.format_fields(Writer::new(&mut json), event)?;
        names.extend(event.fields().map(|field| field.name()));
        values.extend(parse(&json));

        let fields: Vec<_> =
            names.into_iter().filter_map(|name| Some((name, values.remove(name)?))).collect();
        let (time, level) = (format!("{:.3}", jiff::Timestamp::now()), event.metadata().level().as_str());
        json.clear();
        write_json(&mut json, (&time, level), &fields)?;
        if let Some((_, Value::String(plugin))) = fields.iter().find(|(name, _)| *name == "plugin") {
            recent::keep(plugin, &json);
        }
        match self.format {
            LogFormat::Json => writeln!(line, "{json}"),
            LogFormat::Text => write_text(&mut line, (&time, level), &fields, self.colour),
        }
    }
}

/// A line of the JSON format in the text format.
pub fn as_text(json: &str) -> String {
    let mut values: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
    let [time, level, message] =
        ["timestamp", "level", "message"].map(|name| values.remove(name).unwrap_or_default());
    let others = values.iter().map(|(name, value)| (name.as_str(), value.clone()));
    let (fields, mut text): (Vec<_>, _) =
        ([("message", message)].into_iter().chain(others).collect(), String::new());
    let head = (time.as_str().unwrap_or_default(), level.as_str().unwrap_or_default());
    // Writing to a string cannot fail.
    let _ = write_text(&mut text, head, &fields, false);
    text
}

fn write_json(line: &mut String, (time, level): (&str, &str), fields: &[(&str, Value)]) -> fmt::Result {
    let mut json = format!(r#"{{"timestamp":"{time}","level":"{level}""#);
    for (name, value) in fields {
        write!(json, r#","{name}":{value}"#)?;
    }
    // JSON allows some characters that a terminal obeys.
    for c in json.chars() {
        if matches!(c, ' '..='~') || printable(c.encode_utf8(&mut [0; 4])).len() == c.len_utf8() {
            line.write_char(c)?;
        } else {
            write!(line, "\\u{:04x}", c as u32)?;
        }
    }
    line.write_char('}')
}

fn write_text(
    line: &mut impl fmt::Write,
    (time, level): (&str, &str),
    fields: &[(&str, Value)],
    colour: bool,
) -> fmt::Result {
    let tint = match level {
        "ERROR" => "\x1b[31m",
        "WARN" => "\x1b[33m",
        _ => "\x1b[32m",
    };
    let (dim, tint, plain) = if colour { ("\x1b[2m", tint, "\x1b[0m") } else { ("", "", "") };
    write!(line, "{dim}{time}{plain} {tint}{level:5}{plain}")?;
    let is_reconcile = fields.iter().any(|(name, _)| *name == "reconcileID");
    for (name, value) in fields {
        match value.as_str() {
            // The field `object` has these.
            _ if is_reconcile && ["namespace", "name"].contains(name) => {}
            Some(text) if is_reconcile && *name == "digest" => {
                write!(line, " {dim}{name}={plain}{:.19}", printable(text))?
            }
            Some(text) if *name == "message" => write!(line, " {}", printable(text))?,
            Some(text) if text.contains([' ', '"']) => {
                write!(line, " {dim}{name}={plain}\"{}\"", printable(text).replace('"', "\\\""))?
            }
            Some(text) => write!(line, " {dim}{name}={plain}{}", printable(text))?,
            None => write!(line, " {dim}{name}={plain}{value}")?,
        }
    }
    line.write_char('\n')
}

//! `tholepin explain`: why an object is as it is, from the host's flight recorder.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use tholepin_model::text::printable;
use tholepin_runtime::recorder::format::Read;
use tholepin_runtime::recorder::format::{Question, Recording};

use super::leader_connection::LeaderOptions;
use crate::shell::block_on;

/// The most reads, requests, log lines or writes that are listed for one reconcile.
const LISTED: usize = 20;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    /// The reconciled object, such as appservice/shop
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Its namespace [default: any]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Show this many of each: reconciles that failed, that wrote, and that did neither
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    last: usize,
    /// Show only the reconcile with this number
    #[arg(long, value_name = "NUMBER")]
    id: Option<u64>,
    /// Save the last one shown, with its module, for `tholepin replay`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Print the whole recordings
    #[arg(long, short, value_name = "FORMAT", value_enum)]
    output: Option<Format>,
    #[command(flatten)]
    leader: LeaderOptions,
}

pub fn run(args: Args) -> Result<()> {
    let (kind, name) =
        args.object.split_once('/').context("name the object as KIND/NAME, such as appservice/shop")?;
    let last = if args.id.is_some() { usize::MAX } else { args.last };
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs([("kind", kind), ("name", name), ("last", &last.to_string())]);
    let path = format!(
        "/recordings?{}",
        query.extend_pairs(args.namespace.iter().map(|name| ("namespace", name))).finish()
    );
    block_on(async {
        let answer = args.leader.get(&path).await?;
        let mut recordings: Vec<Recording> =
            serde_json::from_slice(&answer).context("the host's answer holds no recordings")?;
        recordings.retain(|recording| args.id.is_none_or(|id| id == recording.id));
        ensure!(
            !recordings.is_empty(),
            "the host has no such recording of {}: check its kind and name, or ask for a reconcile by changing its annotation tholepin.dev/reconcile-at",
            args.object
        );
        let text = match args.output {
            Some(Format::Json) => serde_json::to_string_pretty(&recordings)?,
            None => recordings.iter().map(story).collect::<Vec<_>>().join("\n\n"),
        };
        let _ = writeln!(std::io::stdout(), "{text}");
        if let Some((path, mut recording)) = args.save.as_ref().zip(recordings.pop()) {
            match args.leader.get(&format!("/recordings/modules/{}", recording.digest)).await {
                Ok(module) => recording.module = Some(BASE64_STANDARD.encode(module)),
                Err(_) => {
                    eprintln!("The host no longer has that module, so `tholepin replay` will need --module.")
                }
            }
            save(path, &recording).with_context(|| format!("cannot write {}", path.display()))?;
            eprintln!("Saved reconcile {} as {}.", recording.id, path.display());
        }
        Ok(())
    })
}

/// For its owner alone: it holds the cluster's objects.
fn save(path: &Path, recording: &Recording) -> Result<()> {
    let mut file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    Ok(writeln!(file, "{}", serde_json::to_string_pretty(recording)?)?)
}

fn describe(read: &Read) -> String {
    let asked = match &read.question {
        Question::Get(key) => key.to_string(),
        Question::GetLive(key) => format!("{key}, live"),
        Question::List(query) if query.owner.is_some() => "children".to_owned(),
        Question::List(query) => {
            let fields = query.fields.0.iter().map(|(path, value)| format!("{path}={value}"));
            let terms: Vec<_> = Some(query.labels.to_string())
                .filter(|text| !text.is_empty())
                .into_iter()
                .chain(fields)
                .collect();
            let matching =
                if terms.is_empty() { String::new() } else { format!(" with {}", terms.join(",")) };
            format!("in {}{matching}", query.namespace.as_deref().unwrap_or("all namespaces"))
        }
    };
    let found = match (&read.failure, &read.question, read.objects.first()) {
        (Some(failure), ..) => failure.message.clone(),
        (_, Question::List(_), _) => format!("{} found", read.objects.len()),
        (.., None) => "absent".to_owned(),
        (.., Some(kept)) => kept
            .to_object(&read.of)
            .map_or_else(|_| "found".into(), |object| format!("version {}", object.resource_version())),
    };
    format!("{} {asked}: {found}", read.of)
}

/// One reconcile, for people.
fn story(recording: &Recording) -> String {
    let Recording { id, time, plugin, .. } = recording;
    let mut lines =
        vec![format!("{id}  {time:.3}  {} ({}), plugin {plugin}", recording.title(), recording.state.name())];
    let mut section = |label: &str, entries: Vec<String>| {
        let more = (entries.len() > LISTED).then(|| format!("and {} more", entries.len() - LISTED));
        for (index, entry) in entries.into_iter().take(LISTED).chain(more).enumerate() {
            lines.push(format!("  {:9}{entry}", if index == 0 { label } else { "" }));
        }
    };
    let exchanges = recording.requests.iter().map(|exchange| {
        let reply = exchange
            .status
            .map(|status| status.to_string())
            .or(exchange.error.clone())
            .unwrap_or_else(|| "no reply".into());
        format!("{} {} on {}: {reply}", exchange.method, exchange.path, exchange.endpoint)
    });
    section("because", recording.causes.iter().map(ToString::to_string).collect());
    section("read", recording.reads.iter().map(describe).collect());
    section("fetched", exchanges.collect());
    section("asked to", recording.questions.iter().map(|asked| asked.question.to_string()).collect());
    section("logged", recording.log.iter().map(|(_, text)| text.clone()).collect());
    section(
        "wrote",
        if recording.writes.is_empty() { vec!["nothing".into()] } else { recording.writes.clone() },
    );
    section(
        "failed",
        recording.failure.iter().map(|failure| format!("{}: {}", failure.reason, failure.message)).collect(),
    );
    section(
        "stopped",
        recording
            .conflict
            .then(|| "it met a newer object, and was queued again".to_owned())
            .into_iter()
            .collect(),
    );
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

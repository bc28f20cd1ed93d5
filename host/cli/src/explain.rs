//! `tholepin explain`: why an object is as it is, or was refused, from the host's flight recorder.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tholepin_model::manifest::Subresource;
use tholepin_model::text::{printable, shorten};
use tholepin_model::webhook::Judgement;
use tholepin_runtime::recorder::format::{Admitted, Question, Read, Recording};

use crate::leader_connection::{LeaderOptions, plugin_name, warn_unasked};
use crate::peer::Peer;
use crate::shell::block_on;

/// The most reads, requests, log lines or writes that are listed for one reconcile.
const LISTED: usize = 20;
/// The most of one value of a mutation that a line shows.
const SHOWN_BYTES: usize = 200;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    /// The object, such as appservice/shop. One that never got a name goes by its generateName
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Its namespace [default: any]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Show only the calls of this plugin, and ask its shard. A NamespacedPlugin goes by NAMESPACE.NAME
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
    /// Show this many of each: calls that failed or denied, that wrote, and that did neither
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    last: usize,
    /// Show only the call with this number, which is its reconcileID in the log
    #[arg(long, value_name = "NUMBER")]
    id: Option<u64>,
    /// Ask only this replica. Each numbers its own calls
    #[arg(long, value_name = "NAME", conflicts_with = "addr")]
    pod: Option<String>,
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
    let (last, namespace) =
        (last.to_string(), Vec::from_iter(args.namespace.as_deref().map(|it| ("namespace", it))));
    let query = [&[("kind", kind), ("name", name), ("last", &last)], &namespace[..]].concat();
    let plugin = args.plugin.as_deref().map(|name| plugin_name(name, None)).transpose()?;
    block_on(async {
        let mut peers = args.leader.peers(plugin.as_deref()).await?;
        let are_several = peers.len() > 1;
        if let Some(pod) = &args.pod {
            let names = peers.iter().map(Peer::name).collect::<Vec<_>>().join(", ");
            peers.retain(|peer| peer.name() == pod);
            ensure!(!peers.is_empty(), "--pod {pod} is not one of the host's pods: choose from {names}");
        }
        let mut found = gather(&peers, &query).await?;
        found.retain(|(recording, _)| args.id.is_none_or(|id| id == recording.id));
        let elsewhere = if args.leader.addr.is_some() { ", and only by the replica that got it" } else { "" };
        ensure!(
            !found.is_empty(),
            "the host has no such recording of {}: check its kind and name, or ask for a reconcile by changing its annotation tholepin.dev/reconcile-at. A request to a webhook is recorded unless it is simply allowed{elsewhere}",
            args.object
        );
        let text = match args.output {
            Some(Format::Json) => serde_json::to_string_pretty(
                &found.iter().map(|(recording, _)| recording).collect::<Vec<_>>(),
            )?,
            None => {
                let stories =
                    found.iter().map(|(recording, peer)| story(recording, are_several.then(|| peer.name())));
                stories.collect::<Vec<_>>().join("\n\n")
            }
        };
        let _ = writeln!(std::io::stdout(), "{text}");
        if let Some((path, (mut recording, peer))) = args.save.as_ref().zip(found.pop()) {
            match peer.get(&format!("/recordings/modules/{}", recording.digest), &namespace).await {
                Ok(module) => recording.module = Some(BASE64_STANDARD.encode(module)),
                Err(_) => {
                    eprintln!("The host no longer has that module, so `tholepin replay` will need --module.")
                }
            }
            save(path, &recording).with_context(|| format!("cannot write {}", path.display()))?;
            let call = if recording.admission.is_some() { "request" } else { "reconcile" };
            eprintln!("Saved {call} {} as {}.", recording.id, path.display());
        }
        Ok(())
    })
}

/// The recordings of `peers` for `query`, oldest first. Only the first peer has to answer.
async fn gather<'a>(peers: &'a [Peer], query: &[(&str, &str)]) -> Result<Vec<(Recording, &'a Peer)>> {
    let mut found = Vec::new();
    for (index, peer) in peers.iter().enumerate() {
        let answer = peer.get("/recordings", query).await.and_then(|answer| {
            serde_json::from_slice::<Vec<Recording>>(&answer).context("the host's answer holds no recordings")
        });
        match answer {
            Err(error) if index > 0 => warn_unasked(peer.name(), &error),
            answer => found.extend(answer?.into_iter().map(|recording| (recording, peer))),
        }
    }
    if peers.len() > 1 {
        found.sort_by_key(|(recording, _)| recording.time);
    }
    Ok(found)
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

/// Who asked which webhook for what.
pub fn request_line(Admitted { r#type: sort, request, .. }: &Admitted) -> String {
    let part =
        request.subresource.map(|part| format!(" of {}", Subresource::name(Some(part)))).unwrap_or_default();
    let dry_run = if request.dry_run { " (dry run)" } else { "" };
    format!("{}{part} by {}{dry_run}, to the {sort} webhook", request.operation, request.user.username)
}

/// One operation of a JSON patch, such as `add /spec/size: 3`.
fn change(operation: &Value) -> String {
    let [verb, path] = ["op", "path"].map(|name| operation[name].as_str().unwrap_or_default());
    let value = operation.get("value").map(|value| format!(": {}", shorten(&value.to_string(), SHOWN_BYTES)));
    format!("{verb} {path}{}", value.unwrap_or_default())
}

/// One call, for people. `pod` made it.
fn story(recording: &Recording, pod: Option<&str>) -> String {
    let Recording { id, time, plugin, admission, .. } = recording;
    let state = if admission.is_some() { "admission" } else { recording.state.name() };
    let place = pod.map(|pod| format!(", pod {pod}")).unwrap_or_default();
    let mut lines = vec![format!("{id}  {time:.3}  {} ({state}), plugin {plugin}{place}", recording.title())];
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
    section("request", admission.iter().map(request_line).collect());
    section("because", recording.causes.iter().map(ToString::to_string).collect());
    section("read", recording.reads.iter().map(describe).collect());
    section("fetched", exchanges.collect());
    section("asked to", recording.questions.iter().map(|asked| asked.question.to_string()).collect());
    let api_requests = recording.api_requests.iter().map(|it| format!("{}: {}", it.request, it.status));
    section("sent", api_requests.collect());
    section("logged", recording.log.iter().map(|(_, text)| text.clone()).collect());
    match admission.as_ref().map(|admitted| &admitted.judgement) {
        Some(Some(Judgement { denials, warnings, patch, .. })) => {
            section("warned", warnings.clone());
            section("changed", patch.iter().map(change).collect());
            section("denied", denials.iter().map(ToString::to_string).collect());
        }
        Some(None) if recording.failure.is_none() => section("lacks", recording.gaps.clone()),
        Some(None) => {}
        None if recording.writes.is_empty() => section("wrote", vec!["nothing".into()]),
        None => section("wrote", recording.writes.clone()),
    }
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

//! What the config `capabilities` adds: its declarations and its scenarios.

use std::time::{Duration, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use tholepin_sdk::k8s::api::authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec};
use tholepin_sdk::k8s::api::certificates::v1::CertificateSigningRequest;
use tholepin_sdk::k8s::api::core::v1::{ConfigMap, Pod};
use tholepin_sdk::prelude::*;
use tholepin_sdk::{CreateOptions, FailedWrite, Metric, Pattern, PodLogRequest, SpecialVerb, TokenRequest};

use crate::objects::{config_map, or_absent};

/// Adds to the first controller.
pub fn widen<T: DeserializeOwned, C>(probes: Controller<T, C>) -> Controller<T, C> {
    let pods = Access::new(Pod::kind()).verbs([Verb::Apply, Verb::Delete, Verb::Evict]).subresources([
        Subresource::Binding,
        Subresource::Resize,
        Subresource::EphemeralContainers,
    ]);
    probes
        .owns(Pattern::new("*.example.org", "*"))
        .reads(Access::matching(Pattern::new("batch", "*")).cache(Cache::Metadata))
        .writes(pods)
        .writes(Access::new(CertificateSigningRequest::kind()).subresources([Subresource::Approval]))
        .tokens(["robot"])
        .access_reviews()
        .pod_logs()
        .special_verb(SpecialVerb::bind("clusterroles").names(["view"]))
        .special_verb(SpecialVerb::escalate("roles"))
        .special_verb(SpecialVerb::approve("signers").names(["example.com/probe"]))
}

/// Adds the metrics, and the third and fourth controllers.
pub fn extend<C>(plugin: Plugin<C>) -> Plugin<C> {
    let matched = Controller::matching(Pattern::new("*.example.net", "*"), |object: Object, _, _| {
        info!("matched {} {} {}", object.api_version, object.kind, object.metadata.name);
        Ok(())
    });
    let alone = Controller::singleton(|_, plan| {
        let mut child = config_map("alone");
        child.metadata.namespace = Some("default".into());
        plan.child(child);
        Ok(())
    });
    plugin
        .metric(Metric::counter("probe_runs_total", "Runs.").labels(["result"]))
        .metric(Metric::gauge("probe_size", "Size."))
        .metric(Metric::histogram("probe_seconds", "Time.").buckets([0.5, 5.0]))
        .controller(matched.cache(Cache::Metadata))
        .controller(alone.owns(ConfigMap::kind()))
}

pub fn run<C>(scenario: &str, snapshot: &Snapshot<C>, plan: &mut Plan) -> Result<()> {
    match scenario {
        "patterns" => patterns(snapshot, plan)?,
        "failed" => {
            plan.status(json!({"failed": snapshot.failed_writes().into_iter().map(show).collect::<Value>()}));
        }
        "evict" => {
            snapshot.get(Pod::named("b"))?;
            plan.evict(Pod::named("a"));
            plan.evict(Pod::named("b"))
                .grace_period(Duration::from_secs(30))
                .if_unchanged()
                .on_error(OnError::Continue);
            plan.delete(Pod::named("c")).grace_period(Duration::ZERO);
        }
        "subresources" => subresources(plan),
        "metrics" => {
            plan.count("probe_runs_total", 1).label("result", "ok");
            plan.count("probe_runs_total", 2.5).label("result", "odd");
            plan.set_gauge("probe_size", 7);
            plan.observe("probe_seconds", 0.25);
        }
        "questions" => plan.status(questions(snapshot)?),
        "address" => {
            let reply = snapshot.fetch("api", Request::for_url("GET", "https://a.example.com/hook?x=1"))?;
            plan.status(json!({"status": reply.status, "body": reply.text()}));
        }
        other => Err(Failure::permanent(format!("there is no scenario {other}")))?,
    }
    Ok(())
}

fn patterns<C>(snapshot: &Snapshot<C>, plan: &mut Plan) -> Result<()> {
    let gadget = json!({"apiVersion": "a.example.org/v1", "kind": "Gadget", "metadata": {"name": "a"}});
    plan.child(gadget).on_error(OnError::Continue);
    let unnamed = ConfigMap { metadata: Default::default(), ..config_map("") };
    plan.create_with_options(unnamed, CreateOptions::default().on_error(OnError::Continue));
    plan.prune_matching(Pattern::ANY);

    let jobs = Kind::new("batch/v1", "Job");
    let children = snapshot.children_matching::<Object>(Pattern::ANY)?;
    let job = snapshot.get(jobs.clone().named("j"))?;
    plan.status(json!({
        "children": children.iter().map(|child| format!("{}/{}", child.kind, child.metadata.name)).collect::<Value>(),
        "job": or_absent(job.and_then(|job| Some(job["metadata"]["labels"]["team"].as_str()?.into()))),
        "jobs": snapshot.list(jobs)?.iter().map(|job| job["metadata"]["name"].clone()).collect::<Value>(),
    }));
    Ok(())
}

fn show(write: FailedWrite) -> String {
    let FailedWrite { action, api_version, kind, namespace, name, reason, message, code, .. } = write;
    let (namespace, code) = (namespace.unwrap_or_default(), code.unwrap_or(0));
    format!("{action}/{api_version}/{kind}/{namespace}/{name}/{reason}/{code}/{message}")
}

fn subresources(plan: &mut Plan) {
    let pod = |name: &str, spec: Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
    plan.apply(pod("a", json!({"nodeName": "n1"}))).subresource(Subresource::Binding);
    plan.apply(pod("b", json!({"containers": [{"name": "app", "resources": {"requests": {"cpu": "2"}}}]})))
        .subresource(Subresource::Resize);
    plan.apply(pod("c", json!({"ephemeralContainers": [{"name": "debug", "image": "shell"}]})))
        .subresource(Subresource::EphemeralContainers);
    plan.apply(json!({
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": "d"},
        "status": {"conditions": [{"type": "Approved", "status": "True"}]},
    }))
    .subresource(Subresource::Approval);
}

fn questions<C>(snapshot: &Snapshot<C>) -> Result<Value> {
    let request = TokenRequest::new("robot").audience("vault").expires_after(Duration::from_secs(600));
    let token = snapshot.token(request).ok_or("there is no ServiceAccount robot")?;
    let other = snapshot.token(TokenRequest::new("robot").in_namespace("other"));
    let review = snapshot.review_access(SubjectAccessReviewSpec {
        user: Some("jo".into()),
        groups: Some(vec!["dev".into()]),
        resource_attributes: Some(ResourceAttributes {
            verb: Some("get".into()),
            resource: Some("pods".into()),
            namespace: Some("default".into()),
            ..Default::default()
        }),
        ..Default::default()
    });
    Ok(json!({
        "token": token.token,
        "expires": token.expires.duration_since(UNIX_EPOCH)?.as_secs(),
        "other": or_absent(other.map(|other| other.token)),
        "allowed": review.allowed,
        "reason": or_absent(review.reason),
        "log": or_absent(snapshot.pod_log(PodLogRequest::new("web").container("app").tail_lines(5).previous())),
        "noLog": or_absent(snapshot.pod_log(PodLogRequest::new("gone"))),
    }))
}

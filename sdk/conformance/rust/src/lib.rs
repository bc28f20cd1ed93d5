//! The plugin that ../README.md defines.

mod capabilities;
mod objects;
mod probe;
mod webhooks;

use std::time::{Duration, UNIX_EPOCH};

use tholepin_sdk::k8s::api::apps::v1::Deployment;
use tholepin_sdk::k8s::api::core::v1::{ConfigMap, Namespace, Node, Pod, Secret, Service};
use tholepin_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tholepin_sdk::prelude::*;

use objects::{config_map, key, matching, names, or_absent, pod};
use probe::{Config, Probe};

const WIDGET: Kind = Kind::from_static("example.com/v1", "Widget");

type Seen = Snapshot<Config>;

plugin!(describe);

fn describe(config: &Config) -> Result<Plugin<Config>> {
    if config.greeting().is_empty() {
        return Err("greeting is empty".into());
    }
    let group = config.group.as_deref();
    let deployments = Access::new(Deployment::kind())
        .verbs([Verb::Apply, Verb::Patch, Verb::Delete])
        .subresources([Subresource::Status, Subresource::Scale]);
    let probes = Controller::new(Probe::kind().in_group(group), reconcile)
        .triggers([Trigger::Generation, Trigger::Labels, Trigger::Annotations])
        .owns(ConfigMap::kind())
        .owns(Pod::kind())
        .reads(Access::new(Service::kind()).selector("app=web"))
        .reads(Access::new(Namespace::kind()).cache(Cache::Metadata))
        .reads(Access::new(Secret::kind()).cache(Cache::None))
        .reads(Access::new(WIDGET).optional().projection(["spec.colour"]))
        .writes(deployments)
        .previous()
        .failure_condition("Ready")
        .resync(Duration::from_secs(600))
        .cleanup(|_, snapshot, plan| {
            plan.event("Cleanup", snapshot.state().as_str());
            plan.release();
            Ok(())
        })
        .tombstone(|probe, snapshot, _| announce("tombstone", snapshot, &probe.metadata.name));
    let name = |account: &Value| Reference::of(account).name().to_owned();
    let accounts = Controller::new(Kind::new("v1", "ServiceAccount"), move |account, snapshot, _| {
        announce("reconcile", snapshot, &name(&account))
    })
    .labels(&matching("app", "web"))
    .any_annotations([
        Selector::from("example.com/watch"),
        Selector::from(&matching("example.com/mode", "on")),
    ])
    .field("metadata.namespace", "default")
    .projection(Vec::new())
    .tombstone(move |account, snapshot, _| announce("tombstone", snapshot, &name(&account)));
    let mut plugin = Plugin::new().crd_in_group(include_str!("../../crd.yaml"), group).endpoint("api");
    if config.webhooks {
        plugin = webhooks::extend(plugin, group);
    }
    if config.capabilities {
        return Ok(capabilities::extend(plugin.controller(capabilities::widen(probes)).controller(accounts)));
    }
    Ok(plugin.controller(probes).controller(accounts))
}

fn announce(handler: &str, snapshot: &Seen, name: &str) -> Result<()> {
    info!("{handler} {} {name}", snapshot.state().as_str());
    Ok(())
}

fn reconcile(probe: Probe, snapshot: &Seen, plan: &mut Plan) -> Result<()> {
    let spec = probe.spec;
    match spec.scenario.as_str() {
        "snapshot" => plan.status(surroundings(snapshot)?),
        "children" => plan.status(children(snapshot)?),
        "get" => plan.status(get(snapshot)?),
        "list" => plan.status(list(snapshot)?),
        "undeclared" => drop(snapshot.get(Node::kind().read_as::<Value>().named("n"))?),
        "fetch" => plan.status(fetch(snapshot)?),
        "own" => own(plan),
        "create" => create(plan),
        "write" => write(snapshot, plan)?,
        "report" => report(plan),
        "roll" => {
            let running =
                |pod: &Pod| pod.status.as_ref().and_then(|it| it.phase.as_deref()) == Some("Running");
            let done =
                plan.roll(snapshot, ["web-0", "web-1", "web-2"].map(pod), running, Strategy::Recreate)?;
            plan.status(json!({"done": done}));
        }
        "numbers" => {
            let next = spec.count.map(|count| count + 2);
            plan.status(json!({"count": spec.count, "next": next, "payload": spec.payload}));
        }
        "unknown" => plan.status(json!({"spec": spec})),
        "clock" => {
            let now = u64::try_from(snapshot.now().duration_since(UNIX_EPOCH)?.as_millis())?;
            plan.status(json!({"now": now, "own": now}));
        }
        "random" => {
            let bytes: String = snapshot.random(8).iter().map(|byte| format!("{byte:02x}")).collect();
            plan.status(json!({"bytes": bytes, "own": uuid::Uuid::new_v4().to_string()}));
        }
        "observe" => {
            let found: Value = snapshot.fetch_json("api", Request::get("/items"))?;
            let now = u64::try_from(snapshot.now().duration_since(UNIX_EPOCH)?.as_millis())?;
            plan.status(
                json!({"items": found["items"], "now": now, "own": uuid::Uuid::new_v4().to_string()}),
            );
        }
        "log" => {
            debug!("one");
            snapshot.log(Level::Info, "two");
            warn!("three");
            error!("four");
        }
        "error" => {
            plan.child(config_map("a"));
            Err(std::io::Error::other("it broke"))?;
        }
        "transient" => {
            Err(Failure::transient("try later").reason("Busy").retry_after(Duration::from_secs(30)))?
        }
        "permanent" => Err(Failure::permanent("never").reason("Hopeless"))?,
        "crash" => panic!("boom"),
        other => capabilities::run(other, snapshot, plan)?,
    }
    Ok(())
}

fn surroundings(snapshot: &Seen) -> Result<Value> {
    let last_failure = snapshot.last_failure().map(|last| {
        let sort = if last.permanent { "permanent" } else { "transient" };
        format!("{}/{}/{sort}/{}/{}", last.reason, last.message, last.attempts, last.code.unwrap_or(0))
    });
    Ok(json!({
        "state": snapshot.state().as_str(),
        "greeting": snapshot.config().greeting(),
        "previous": or_absent(snapshot.previous::<Probe>()?.map(|probe| probe.spec.scenario)),
        "lastFailure": or_absent(last_failure),
    }))
}

fn children(snapshot: &Seen) -> Result<Value> {
    let [a, b, z] = ["a", "b", "z"].map(|name| snapshot.outdated(config_map(name)));
    let a_with = |strategy: Strategy| snapshot.outdated_with(config_map("a"), strategy);
    Ok(json!({
        "all": names(snapshot.children(ConfigMap::kind())?),
        "a": key(snapshot.child(ConfigMap::kind(), "a")?),
        "z": key(snapshot.child(ConfigMap::kind(), "z")?),
        "outdated": [a, b, z, a_with(Strategy::CreateOnly), a_with(Strategy::ByMetadata)],
    }))
}

fn get(snapshot: &Seen) -> Result<Value> {
    let namespace = snapshot.get(Namespace::named("other"))?;
    let widget = snapshot.get(WIDGET.named("w"))?;
    Ok(json!({
        "here": key(snapshot.get(ConfigMap::named("a"))?),
        "there": key(snapshot.get(ConfigMap::named("a").in_namespace("other"))?),
        "live": key(snapshot.get_live(ConfigMap::named("a"))?),
        "missing": key(snapshot.get(ConfigMap::named("z"))?),
        "namespace": or_absent(namespace.and_then(|found| found.metadata.labels?.remove("team"))),
        "widget": or_absent(widget.and_then(|found| Some(found["spec"]["colour"].as_str()?.into()))),
    }))
}

fn list(snapshot: &Seen) -> Result<Value> {
    let all = || Query::new(ConfigMap::kind());
    Ok(json!({
        "here": names(snapshot.list(ConfigMap::kind())?),
        "there": names(snapshot.list(all().in_namespace("other"))?),
        "everywhere": names(snapshot.list(all().all_namespaces())?),
        "text": names(snapshot.list(all().labels("tier in (a,b)"))?),
        "selector": names(snapshot.list(all().labels(&matching("tier", "a")))?),
        "fields": names(snapshot.list(all().field("data.key", "old"))?),
    }))
}

fn fetch(snapshot: &Seen) -> Result<Value> {
    let found: Value = snapshot.fetch_json("api", Request::get("/items").query("name", "a b"))?;
    let created = snapshot.fetch("api", Request::post("/items").json(json!({"name": "new"})))?;
    let raw = snapshot.fetch("api", Request::put("/raw").header("x-probe", "1").body("text"))?;
    Ok(json!({
        "items": found["items"],
        "created": created.status,
        "status": raw.status,
        "header": raw.header("x-reply"),
        "body": raw.text(),
    }))
}

fn own(plan: &mut Plan) {
    plan.child(config_map("a"));
    plan.child(pod("b")).strategy(Strategy::Recreate);
    plan.child(config_map("c")).strategy(Strategy::CreateOnly).adopt();
    plan.keep(ConfigMap::named("d"));
    plan.orphan(ConfigMap::named("e"));
    plan.prune(ConfigMap::kind());
    plan.prune(Pod::kind()).propagation(Propagation::Foreground);
}

fn create(plan: &mut Plan) {
    let web = ObjectMeta { generate_name: Some("web-".into()), ..ObjectMeta::default() };
    let names = [
        plan.create(ConfigMap { metadata: ObjectMeta::default(), ..config_map("") }),
        plan.create_with(Pod { metadata: web, ..pod("") }, Strategy::Recreate),
    ];
    plan.status(json!({"prefixes": names.each_ref().map(|name| name.trim_end_matches(|end| end != '-'))}));
}

fn write(snapshot: &Seen, plan: &mut Plan) -> Result<()> {
    let named = |name: &str| Deployment::kind().read_as::<Value>().named(name);
    let deploy = |name: &str| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"replicas": 2}});
    for name in ["b", "e", "g", "j"] {
        snapshot.get(named(name))?;
    }
    plan.apply(deploy("a"));
    plan.apply(deploy("b")).if_unchanged().if_absent(IfAbsent::Skip).on_error(OnError::Continue);
    plan.apply(deploy("c")).subresource(Subresource::Scale);
    plan.unapply(named("d"));
    plan.unapply(named("e")).subresource(Subresource::Status).if_unchanged().on_error(OnError::Continue);
    plan.patch(named("f"), json!({"spec": {"paused": true}}));
    plan.patch(named("g"), json!([{"op": "remove", "path": "/status/replicas"}]))
        .patch_type(PatchType::Json)
        .subresource(Subresource::Status)
        .if_unchanged()
        .on_error(OnError::Continue);
    plan.patch(named("h"), json!({"spec": {"paused": true}})).patch_type(PatchType::Strategic);
    plan.delete(named("i").in_namespace("other"));
    plan.delete(named("j")).propagation(Propagation::Orphan).if_unchanged().on_error(OnError::Continue);
    Ok(())
}

fn report(plan: &mut Plan) {
    plan.condition("Ready", true).reason("Done").message("all \"good\" ✓");
    plan.condition("Degraded", false);
    plan.condition("Synced", None);
    plan.remove_condition("Old");
    plan.event("Made", "made it");
    plan.warning("Odd", "look here");
    plan.requeue_after(Duration::from_secs(90));
    plan.retry("not yet");
}

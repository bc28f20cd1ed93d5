//! What the cluster's users and its other controllers do. Names come from small pools, so objects
//! are often made again under an old name, and often want the same child. An edit that the server
//! refuses is dropped, as a race with the host or an outage makes some.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::dice::Dice;
use super::objects::*;
use super::stage::Stage;
use super::strangers::{self, Planted};
use crate::harness::*;

const APPS: [&str; 4] = ["app-0", "app-1", "app-2", "app-3"];
const DEPLOYMENTS: [&str; 7] = ["web-0", "web-1", "web-2", "web-3", "web-4", "web-5", "web-6"];
const SETS: [&str; 3] = ["set-0", "set-1", "set-2"];
const NETWORKS: [&str; 2] = ["net-0", "net-1"];
const PODS: [&str; 4] = ["pod-0", "pod-1", "pod-2", "pod-3"];
const SECRETS: [&str; 3] = ["secret-0", "secret-1", "secret-2"];
const SELECTORS: [&str; 3] = ["tier=gold", "tier=silver", "tier"];

/// The objects of one plugin.
#[derive(Clone, Copy, Debug)]
pub enum Area {
    Apps,
    Sets,
    Networks,
    Pods,
    Secrets,
}

impl Area {
    pub const ALL: [Self; 5] = [Self::Apps, Self::Sets, Self::Networks, Self::Pods, Self::Secrets];
}

pub struct Workload {
    home: Api,
    others: [Api; 2],
    /// The uids of what it has asked to be deleted.
    pub deleted: HashSet<String>,
    pub planted: Vec<Planted>,
    /// How many edits the server took.
    pub edits: usize,
}

impl Workload {
    pub fn new(stage: &Stage) -> Self {
        let [home, others @ ..] = stage.namespaces.clone();
        Self { home, others, deleted: HashSet::new(), planted: Vec::new(), edits: 0 }
    }

    /// Gives every plugin something to do, with a stranger among its objects.
    pub fn populate(&mut self, dice: &mut Dice) {
        self.planted = Planted::namesakes(self.home.namespace(), NETWORKS[0], PODS[0]);
        for api in self.others.clone() {
            self.patch(&api.get(NAMESPACE, api.namespace()), json!({"metadata": {"labels": {TIER: "gold"}}}));
        }
        let app = self.home.create(&app_service(APPS[0], DEPLOYMENTS[0], 1));
        self.home.create(&strangers::deployment_like(&app, DEPLOYMENTS[1]));
        self.home.create(&strangers::pod_like(SETS[0], "stranger"));
        self.home.create(&new_set(SETS[0], dice));
        self.home.create(&NETWORK.object(NETWORKS[0], network_spec(dice)));
        self.home.create(&new_pod(PODS[0], NETWORKS[0]));
        let source = self.home.create(&new_secret(SECRETS[0], "tier", dice));
        self.others[1].create(&strangers::secret_like(&source, SECRETS[1]));
    }

    pub fn edit(&mut self, area: Area, dice: &mut Dice) {
        let (kind, names) = match area {
            Area::Apps => (APP_SERVICE, &APPS[..]),
            Area::Sets => (POD_SET, &SETS[..]),
            Area::Networks => (NETWORK, &NETWORKS[..]),
            Area::Pods => (POD, &PODS[..]),
            Area::Secrets => (SECRET, &SECRETS[..]),
        };
        let name = *dice.pick(names);
        let new = match area {
            Area::Apps => app_service(name, dice.pick::<&str>(&DEPLOYMENTS), dice.roll(0..=3) as u32),
            Area::Sets => new_set(name, dice),
            Area::Networks => NETWORK.object(name, network_spec(dice)),
            Area::Pods => new_pod(name, dice.pick::<&str>(&NETWORKS)),
            Area::Secrets => new_secret(name, dice.pick::<&str>(&SELECTORS), dice),
        };
        let Ok(object) = self.home.send("GET", &self.home.path(kind, name), None) else {
            return self.create(&self.home.clone(), &new);
        };
        match dice.roll(1..=12) {
            1 => self.delete(&object, dice.pick::<&str>(&["Background", "Foreground"])),
            2 => {
                self.delete(&object, "Background");
                self.create(&self.home.clone(), &new);
            }
            _ if annotation(&object, HOLD).is_some() && dice.one_in(2) => self.release(&object),
            3 => self.hold(&object),
            _ => match area {
                Area::Apps => self.edit_app(&object, dice),
                Area::Sets => self.edit_set(&object, dice),
                Area::Networks => self.edit_network(&object, dice),
                Area::Pods => self.edit_pod(&object, dice),
                Area::Secrets => self.edit_secret(&object, dice),
            },
        }
    }

    fn edit_app(&mut self, app: &Value, dice: &mut Dice) {
        let (home, name, count) = (self.home.clone(), *dice.pick(&DEPLOYMENTS), dice.roll(0..=3));
        match (dice.roll(1..=11), children(&home, DEPLOYMENT, app).first()) {
            (1, Some(child)) => self.delete(child, "Background"),
            (2, Some(child)) => self.patch(child, json!({"spec": {"replicas": 9}})),
            (3, Some(child)) => {
                let status = json!({
                    "observedGeneration": child["metadata"]["generation"],
                    "replicas": count, "readyReplicas": count, "availableReplicas": count,
                });
                let path = format!("{}/status", name_of(child));
                self.count(home.try_patch(DEPLOYMENT, &path, json!({"status": status})));
            }
            (4, _) => self.plant_or_pull(&home, &strangers::deployment_like(app, name)),
            (5, _) => self.patch(app, json!({"spec": {"deploymentName": ""}})),
            (6..=8, _) => self.patch(app, json!({"spec": {"deploymentName": name}})),
            _ => self.patch(app, json!({"spec": {"replicas": count, "image": format!("nginx:1.{count}")}})),
        }
    }

    fn edit_set(&mut self, set: &Value, dice: &mut Dice) {
        let (home, replicas) = (self.home.clone(), dice.roll(0..=5));
        let pods = children(&home, POD, set);
        match (dice.roll(1..=8), dice.any(&pods)) {
            (1 | 2, Some(pod)) => self.delete(pod, "Background"),
            (3, Some(pod)) => self.simulate(pod, dice),
            (4, _) => {
                let name = format!("{}-other", name_of(set));
                self.plant_or_pull(&home, &strangers::pod_like(name_of(set), &name));
            }
            _ => self.patch(set, json!({"spec": {"replicas": replicas}})),
        }
    }

    fn edit_network(&mut self, network: &Value, dice: &mut Dice) {
        let mut change = network_spec(dice);
        // Mostly the gateway alone, since a new range has to wait for the ports to go.
        if !dice.one_in(3) {
            let cidr = text(&network["spec"]["cidr"]);
            let gateway = cidr.replace("0/24", &dice.roll(1..=3).to_string());
            change = json!({"spec": {"cidr": cidr, "gateway": gateway}});
        }
        self.patch(network, change);
    }

    fn edit_pod(&mut self, pod: &Value, dice: &mut Dice) {
        let network = *dice.pick(&NETWORKS);
        match dice.roll(1..=5) {
            1 => self.simulate(pod, dice),
            2 => self.patch(pod, json!({"metadata": {"labels": {ON_NETWORK: null}}})),
            _ => self.patch(pod, json!({"metadata": {"labels": {ON_NETWORK: network}}})),
        }
    }

    fn edit_secret(&mut self, source: &Value, dice: &mut Dice) {
        let (other, data) = (dice.pick(&self.others).clone(), secret_data(dice));
        match (dice.roll(1..=10), children(&other, SECRET, source).first()) {
            (1, Some(copy)) => self.delete(copy, "Background"),
            (2, Some(copy)) => self.patch(copy, json!({"data": data})),
            (3, _) => self.plant_or_pull(&other, &strangers::secret_like(source, name_of(source))),
            (4, _) => self.patch(source, json!({"metadata": {"annotations": {MIRROR_TO: null}}})),
            (5 | 6, _) => {
                self.patch(source, json!({"metadata": {"annotations": {MIRROR_TO: dice.pick(&SELECTORS)}}}));
            }
            (7 | 8, _) => {
                let labels = json!({TIER: dice.pick(&[Some("gold"), Some("silver"), None])});
                self.count(other.try_patch(
                    NAMESPACE,
                    other.namespace(),
                    json!({"metadata": {"labels": labels}}),
                ));
            }
            _ => self.patch(source, json!({"data": data})),
        }
    }

    fn simulate(&mut self, pod: &Value, dice: &mut Dice) {
        let state = dice.pick(&["Ready", "Unready", "Failed"]);
        self.patch(pod, json!({"metadata": {"annotations": {SIMULATE: state}}}));
    }

    fn plant_or_pull(&mut self, api: &Api, stranger: &Value) {
        match api.send("GET", &api.path(Kind::of(stranger), name_of(stranger)), None) {
            Ok(there) if is_stranger(&there) => self.delete(&there, "Background"),
            _ => self.create(api, stranger),
        }
    }

    /// Adds another controller's finalizer.
    fn hold(&mut self, object: &Value) {
        let all: Vec<&str> = finalizers(object).filter(|name| *name != HOLD).chain([HOLD]).collect();
        self.set_hold(object, &all, Some("yes"));
    }

    fn release(&mut self, object: &Value) {
        let all: Vec<&str> = finalizers(object).collect();
        if let Some(object) = self.set_hold(object, &all, Some("leaving")) {
            self.set_hold(
                &object,
                &finalizers(&object).filter(|name| *name != HOLD).collect::<Vec<_>>(),
                None,
            );
        }
    }

    fn set_hold(&mut self, object: &Value, finalizers: &[&str], state: Option<&str>) -> Option<Value> {
        let version = &object["metadata"]["resourceVersion"];
        let metadata =
            json!({"resourceVersion": version, "finalizers": finalizers, "annotations": {HOLD: state}});
        self.count(self.home.try_patch(Kind::of(object), name_of(object), json!({"metadata": metadata})))
    }

    fn count(&mut self, reply: Result<Value, Refusal>) -> Option<Value> {
        // A malformed edit would thin the workload out unnoticed.
        assert!(!matches!(reply, Err(Refusal { code: 400 | 415, .. })), "{reply:?}");
        self.edits += usize::from(reply.is_ok());
        reply.ok()
    }

    fn create(&mut self, api: &Api, object: &Value) {
        let reply = api.try_create(object);
        assert!(!matches!(reply, Err(Refusal { code: 422, .. })), "{reply:?}");
        self.count(reply);
    }

    /// The uid keeps it off a stranger or a child that has taken the name since.
    fn patch(&mut self, object: &Value, mut patch: Value) {
        patch["metadata"]["uid"] = uid(object).into();
        self.count(self.home.within(namespace_of(object)).try_patch(
            Kind::of(object),
            name_of(object),
            patch,
        ));
    }

    pub fn delete(&mut self, object: &Value, propagation: &str) {
        self.deleted.insert(uid(object).to_owned());
        let path = self.home.within(namespace_of(object)).path(Kind::of(object), name_of(object));
        let mut options = json!({"propagationPolicy": propagation, "preconditions": {"uid": uid(object)}});
        // The server would pass over a first finalizer that lands meanwhile: docs/failures.md has that limit.
        if finalizers(object).next().is_none() {
            options["preconditions"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        }
        self.count(self.home.send("DELETE", &path, Some(("application/json", &options))));
    }

    /// Loses each mirrored Secret with its copies, and brings them back as a backup tool does: with
    /// new uids. No host may be running. Gives how many objects came back.
    pub fn restore_secrets(&mut self) -> usize {
        let mut backup = Vec::new();
        for source in self.home.list(SECRET).into_iter().filter(|it| !is_stranger(it) && !is_terminating(it))
        {
            backup.extend(self.others.iter().flat_map(|api| children(api, SECRET, &source)));
            backup.push(source);
        }
        backup.retain(|object| annotation(object, HOLD).is_none());
        for object in &backup {
            let api = self.home.within(namespace_of(object));
            api.patch(SECRET, name_of(object), json!({"metadata": {"finalizers": null}}));
            self.deleted.insert(uid(object).to_owned());
            api.delete(SECRET, name_of(object));
            let fresh = json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}});
            api.create(&merged(object.clone(), fresh));
        }
        backup.len()
    }

    /// Takes the other controller's finalizer off everything.
    pub fn let_go(&mut self) {
        eventually("the other controller to let go", || {
            let mut held: Vec<Value> = KINDS.iter().flat_map(|kind| self.home.list(*kind)).collect();
            held.retain(|object| annotation(object, HOLD).is_some());
            held.iter().for_each(|object| self.release(object));
            held.is_empty()
        });
    }

    /// Does what a Network that waits for its ports asks of its user: takes the pods off it.
    pub fn heed_networks(&mut self, objects: &[Value]) {
        for network in objects.iter().filter(|object| is(object, NETWORK)) {
            if text(&condition(network, "Ready")["reason"]).ends_with("InUse") {
                for pod in objects.iter().filter(|pod| label(pod, ON_NETWORK) == Some(name_of(network))) {
                    self.patch(pod, json!({"metadata": {"labels": {ON_NETWORK: null}}}));
                }
            }
        }
    }

    /// Deletes the objects of these kinds that a plugin reconciles, and leaves it their children.
    pub fn clear(&mut self, kinds: &[Kind]) {
        let all: Vec<Value> = kinds.iter().flat_map(|kind| self.home.list(*kind)).collect();
        for object in all.iter().filter(|object| !is_stranger(object) && parent_of(object).is_none()) {
            self.delete(object, "Background");
        }
    }
}

fn children(api: &Api, kind: Kind, parent: &Value) -> Vec<Value> {
    let list = api.send("GET", &api.path(kind, ""), None).unwrap_or_default();
    let own = items(&list["items"]).filter(|child| parent_of(child) == Some(uid(parent)));
    own.map(|child| kind.with(child.clone())).collect()
}

pub fn pod_set(name: &str, replicas: usize) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec()});
    POD_SET.object(name, json!({"spec": {"replicas": replicas, "template": template}}))
}

fn new_set(name: &str, dice: &mut Dice) -> Value {
    let mut set = pod_set(name, dice.roll(1..=4));
    // Four plugins then have a hand in each pod of this one.
    if name == SETS[2] {
        set["spec"]["template"]["metadata"]["labels"][ON_NETWORK] = NETWORKS[0].into();
    }
    set
}

fn network_spec(dice: &mut Dice) -> Value {
    json!({"spec": {"cidr": format!("10.{}.0.0/24", dice.roll(1..=9)), "gateway": null}})
}

fn new_pod(name: &str, network: &str) -> Value {
    POD.object(name, json!({"metadata": {"labels": {ON_NETWORK: network}}, "spec": pod_spec()}))
}

fn secret_data(dice: &mut Dice) -> Value {
    json!({"key": BASE64_STANDARD.encode(format!("value {}", dice.roll(0..=999)))})
}

fn new_secret(name: &str, selector: &str, dice: &mut Dice) -> Value {
    SECRET
        .object(name, json!({"metadata": {"annotations": {MIRROR_TO: selector}}, "data": secret_data(dice)}))
}

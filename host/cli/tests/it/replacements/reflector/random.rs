//! Seeded random edits, with the cluster compared after each with a model of the documented rules. The
//! model parses nothing: each list and selector comes with the namespaces that it means.

use std::collections::BTreeMap;

use rand::prelude::*;
use tholepin_devkit::control_plane::Options;

use super::cluster::{annotated, annotation, label};
use crate::harness::*;

const KINDS: [Kind; 2] = [SECRET, CONFIG_MAP];
const NAMES: [&str; 2] = ["one", "two"];
const NAMESPACES: [&str; 4] = ["dev", "dev-2", "prod", "qa"];
/// `@` stands for the prefix of the test's namespaces.
const LISTS: [(&str, &[&str]); 6] = [
    ("@dev", &["dev"]),
    ("@dev.*", &["dev", "dev-2"]),
    ("@prod, @qa,", &["prod", "qa"]),
    (r"@dev-\d+,@(qa|prod)", &["dev-2", "prod", "qa"]),
    ("^@(?!prod).*", &["dev", "dev-2", "qa"]),
    ("dev,prod", &[]),
];
/// Each with the values of the label `tier` that it matches. The empty one stands for no label.
const SELECTORS: [(&str, &[&str]); 5] = [
    ("tier=gold", &["gold"]),
    ("tier!=gold", &["", "iron"]),
    ("tier in (gold, iron)", &["gold", "iron"]),
    ("!tier", &[""]),
    ("tier,tier notin (gold)", &["iron"]),
];

/// An index of `KINDS`, a namespace and a name.
type Place = (usize, &'static str, &'static str);
type Rule = Option<(&'static str, &'static [&'static str])>;

#[derive(Clone, Copy, Debug, Default)]
struct Scope {
    is_on: bool,
    list: Rule,
    selector: Rule,
}

impl Scope {
    fn random(rng: &mut StdRng) -> Self {
        let list = LISTS.choose(rng).copied().filter(|_| rng.random_bool(0.4));
        let selector = SELECTORS.choose(rng).copied().filter(|_| rng.random_bool(0.4));
        Self { is_on: rng.random_bool(0.85), list, selector }
    }

    fn covers(&self, namespace: &str, tier: &str) -> bool {
        let by_name = self.list.map(|(_, names)| names.contains(&namespace));
        let by_label = self.selector.map(|(_, tiers)| tiers.contains(&tier));
        self.is_on && (by_name.or(by_label).is_none() || by_name == Some(true) || by_label == Some(true))
    }
}

/// An object that a person made: a source, a mirror or a stranger.
#[derive(Clone, Debug, Default)]
struct Made {
    /// Its `data` and `binaryData`. None for a mirror that a burst of edits may or may not have reached.
    content: Option<[Value; 2]>,
    allowed: Scope,
    automatic: Scope,
    reflects: Option<Place>,
}

struct Run {
    world: World,
    rng: StdRng,
    tiers: BTreeMap<&'static str, &'static str>,
    made: BTreeMap<Place, Made>,
    /// The uid and the source of each automatic mirror, at the last comparison.
    mirrors: BTreeMap<Place, (Value, Place)>,
}

fn content_of(object: &Value) -> [Value; 2] {
    [object["data"].clone(), object["binaryData"].clone()]
}

impl Run {
    fn api(&self, namespace: &str) -> Api {
        self.world.within(&self.world.unique(namespace))
    }

    fn address(&self, (_, namespace, name): Place) -> String {
        format!("{}/{name}", self.world.unique(namespace))
    }

    fn place(&mut self, kind: usize) -> Place {
        (kind, NAMESPACES.choose(&mut self.rng).unwrap(), NAMES.choose(&mut self.rng).unwrap())
    }

    fn content(&mut self, kind: usize) -> [Value; 2] {
        let mut content = [Value::Null, Value::Null];
        for key in ["a", "b", "c"] {
            if self.rng.random_bool(0.6) {
                let field = usize::from(KINDS[kind].kind == "ConfigMap" && self.rng.random_bool(0.3));
                content[field][key] = json!(["", "MQ==", "AP8="].choose(&mut self.rng));
            }
        }
        content
    }

    /// Creates the object, or replaces whatever has its name.
    fn put(&mut self, place @ (kind, namespace, name): Place, made: Made) {
        let mut annotations = json!({"reflects": made.reflects.map(|source| self.address(source))});
        let scopes = [("allowed", "allowed", made.allowed), ("auto-enabled", "auto", made.automatic)];
        for (switch, stem, scope) in scopes {
            let text = |rule: Rule| json!(rule.map(|(text, _)| text.replace('@', &self.world.unique(""))));
            let values = if scope.is_on { [Some("true"), Some("True")] } else { [Some("false"), None] };
            annotations[format!("reflection-{stem}-namespaces")] = text(scope.list);
            annotations[format!("reflection-{stem}-namespaces-selector")] = text(scope.selector);
            annotations[format!("reflection-{switch}")] = json!(values.choose(&mut self.rng));
        }
        let [data, binary] = made.content.clone().unwrap();
        let fields = annotated(annotations, json!({"data": data, "binaryData": binary}));
        let (api, object) = (self.api(namespace), KINDS[kind].object(name, merged(json!({}), fields)));
        eventually("a create or a replacement", || {
            let replace =
                |_| api.send("PUT", &api.path(KINDS[kind], name), Some(("application/json", &object)));
            api.try_create(&object).or_else(replace)
        });
        self.made.insert(place, made);
        self.mirrors.remove(&place);
    }

    fn edit(&mut self) {
        let kind = self.rng.random_range(0..KINDS.len());
        let place @ (_, namespace, name) = self.place(kind);
        let (api, content) = (self.api(namespace), Some(self.content(kind)));
        match self.rng.random_range(0..20) {
            0..4 => {
                let [allowed, automatic] = [(); 2].map(|()| Scope::random(&mut self.rng));
                self.put(place, Made { content, allowed, automatic, reflects: None });
            }
            4..6 => {
                let reflects = Some(self.place(kind));
                self.put(place, Made { content, reflects, ..Made::default() });
            }
            6 => self.put(place, Made { content, ..Made::default() }),
            7..10 => {
                let of_kind = self.made.iter().filter(|(place, _)| place.0 == kind);
                if let Some((place, made)) = of_kind.choose(&mut self.rng) {
                    self.put(*place, Made { content, ..made.clone() });
                }
            }
            10..17 => {
                api.send("DELETE", &api.path(KINDS[kind], name), None).ok();
                self.made.remove(&place);
                self.mirrors.remove(&place);
            }
            _ => {
                let tier = *["", "gold", "iron"].choose(&mut self.rng).unwrap();
                label(&self.world, &api, json!({"tier": Some(tier).filter(|tier| !tier.is_empty())}));
                self.tiers.insert(namespace, tier);
            }
        }
    }

    fn recreate_namespace(&mut self) {
        let namespace = *NAMESPACES.choose(&mut self.rng).unwrap();
        self.world.delete(NAMESPACE, &self.world.unique(namespace));
        self.world.wait_until_gone(NAMESPACE, &self.world.unique(namespace));
        self.world.another_namespace(namespace);
        self.made.retain(|place, _| place.1 != namespace);
        self.mirrors.retain(|place, _| place.1 != namespace);
        self.tiers.insert(namespace, "");
    }

    /// After edits that the plugin saw in an unknown order, it may have deleted a mirror or filled one in.
    fn forget_history(&mut self) {
        self.mirrors.clear();
        self.made.values_mut().filter(|made| made.reflects.is_some()).for_each(|made| made.content = None);
    }

    /// Whether what is at `place` follows the rules. For an automatic mirror, it gives the source.
    fn check(&self, place @ (kind, namespace, name): Place, found: &Value) -> Result<Option<Place>, String> {
        let tier = self.tiers[namespace];
        let allows = |source: &Made| source.allowed.covers(namespace, tier);
        let holds = |content: &Option<[Value; 2]>| content.as_ref().is_none_or(|it| *it == content_of(found));
        let wrong = |expected: &dyn std::fmt::Debug| Err(format!("{place:?} is {found}, not {expected:?}"));
        if let Some(made) = self.made.get(&place) {
            let source = made.reflects.and_then(|source| self.made.get(&source)).filter(|it| allows(it));
            let is_right = found.is_object()
                && annotation(found, "auto-reflects") != "True"
                && holds(&source.unwrap_or(made).content);
            return if is_right { Ok(None) } else { wrong(&(made, source)) };
        }

        let mut sources: Vec<(&Place, &Made)> = (self.made.iter())
            .filter(|(at, it)| {
                (at.0, at.2) == (kind, name) && allows(it) && it.automatic.covers(namespace, tier)
            })
            .collect();
        // Any of them may get the name first. It then keeps it, and its mirror is not recreated.
        let kept = self.mirrors.get(&place).filter(|(_, holder)| sources.iter().any(|(at, _)| *at == holder));
        sources.retain(|(at, _)| {
            kept.is_none_or(|(uid, holder)| *at == holder && *uid == found["metadata"]["uid"])
        });
        let mirrored = sources.iter().find(|(at, source)| {
            annotation(found, "reflects") == self.address(**at)
                && annotation(found, "auto-reflects") == "True"
                && holds(&source.content)
        });
        match mirrored {
            Some((at, _)) => Ok(Some(**at)),
            None if sources.is_empty() && kept.is_none() && found.is_null() => Ok(None),
            None => wrong(&(sources, kept)),
        }
    }

    /// Every place, with what is there and the source of an automatic mirror.
    fn compare(&self) -> Result<Vec<(Place, Value, Option<Place>)>, String> {
        let mut all = Vec::new();
        for (kind, namespace) in (0..KINDS.len()).flat_map(|kind| NAMESPACES.map(|it| (kind, it))) {
            let objects = self.api(namespace).list(KINDS[kind]);
            for name in NAMES {
                let found = objects.iter().find(|it| name_of(it) == name).cloned().unwrap_or_default();
                let source = self.check((kind, namespace, name), &found)?;
                all.push(((kind, namespace, name), found, source));
            }
        }
        Ok(all)
    }

    /// Waits until the cluster is as the model says, and stays so.
    fn converge(&mut self, host: &Host, what: &str) {
        let all = eventually(what, || {
            self.compare()?;
            host.settle();
            self.compare()
        });
        self.mirrors.clear();
        for (place, found, source) in all {
            self.mirrors.extend(source.map(|source| (place, (found["metadata"]["uid"].clone(), source))));
            self.made.entry(place).and_modify(|made| made.content = Some(content_of(&found)));
        }
    }
}

fn run(world: World, mut host: Host, seed: u64) {
    NAMESPACES.iter().for_each(|namespace| drop(world.another_namespace(namespace)));
    host.add("reflector", &Module::named("reflector"), json!({}));
    host.start();
    let (rng, tiers) = (StdRng::seed_from_u64(seed), NAMESPACES.map(|namespace| (namespace, "")).into());
    let mut run = Run { world, rng, tiers, made: BTreeMap::new(), mirrors: BTreeMap::new() };
    let (mut automatic, mut by_hand) = (0, 0);

    for step in 1..=300 {
        if step % 100 == 50 {
            run.recreate_namespace();
            run.forget_history();
        } else if step % 25 == 0 {
            host.kill();
            (0..8).for_each(|_| run.edit());
            host.start();
        } else if step % 7 == 0 {
            (0..8).for_each(|_| run.edit());
            run.forget_history();
        } else {
            run.edit();
        }
        run.converge(&host, &format!("the model's state after step {step} of seed {seed}"));
        automatic += run.mirrors.len();
        let is_fed =
            |made: &&Made| made.reflects.and_then(|it| run.made.get(&it)).is_some_and(|it| it.allowed.is_on);
        by_hand += run.made.values().filter(is_fed).count();
    }
    assert!(automatic > 300 && by_hand > 30, "too few mirrors were compared: {automatic} and {by_hand}");
}

#[test]
#[ignore = "long"]
fn random_edits_give_what_the_documented_rules_say() {
    let controllers = vec!["namespace".to_owned()];
    let world = World::private_with(Options { controllers, ..Options::default() });
    run(world.clone(), world.host().without("--namespace"), 1);
}

/// Each namespace then has a watch of its own, so a mirror and its source arrive in any order.
#[test]
#[ignore = "long"]
fn random_edits_give_the_same_on_a_host_that_is_confined_to_namespaces() {
    let world = World::new();
    let host = NAMESPACES.iter().fold(world.host(), |host, it| host.flag("--namespace", world.unique(it)));
    run(world, host, 2);
}

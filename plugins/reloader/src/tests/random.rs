//! Random edits, with hosts that are killed in mid-plan and writes that are refused for a while.

use std::collections::BTreeMap;

use tholepin_sdk::prelude::*;

use super::namespace::{AUTO, Namespace, deployment};

const SOURCES: [&str; 4] = ["a", "b", "c", "d"];
const WORKLOADS: [&str; 3] = ["x", "y", "z"];

struct Dice(u64);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % count
    }

    fn sources(&mut self) -> Vec<&'static str> {
        SOURCES.into_iter().filter(|_| self.below(2) == 0).collect()
    }
}

#[test]
fn each_batch_of_changes_restarts_exactly_its_users_exactly_once() {
    for seed in 0..12 {
        let strategy = ["env-vars", "annotations"][seed % 2];
        let (mut dice, mut uses) = (Dice(seed as u64), BTreeMap::new());
        let mut namespace = Namespace::new(json!({"reloadStrategy": strategy}));
        SOURCES.iter().for_each(|name| namespace.set(name, "first"));

        for step in 0..20 {
            // A replacement also drops the marks, as a GitOps tool may.
            let name = WORKLOADS[dice.below(3)];
            uses.insert(name, dice.sources());
            namespace.put(deployment(name, json!({AUTO: "true"}), &uses[name]));
            assert_eq!(namespace.settle(), [""; 0], "seed {seed}, step {step}");

            let changed = dice.sources();
            changed.iter().for_each(|name| namespace.set(name, &step.to_string()));
            namespace.reconcile(dice.below(4));
            namespace.refused = ["x", "y", "tholepin-reloader"].get(dice.below(5)).map(|&name| name.into());
            let mut restarts = namespace.settle();
            let mut users: Vec<&str> = uses.keys().copied().collect();
            users.retain(|user| uses[user].iter().any(|name| changed.contains(name)));
            let refused = namespace.refused.take();
            for user in users.iter().filter(|user| Some(**user) != refused.as_deref()) {
                assert!(restarts.iter().any(|it| it == user), "seed {seed}, step {step}: {user} was held up");
            }

            restarts.extend(namespace.settle());
            restarts.sort();
            assert_eq!(restarts, users, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn plan_that_was_carried_out_leaves_nothing_to_write() {
    for seed in 0..16 {
        let mut dice = Dice(seed);
        let mut namespace = Namespace::new(json!({
            "reloadStrategy": (["env-vars", "annotations"][dice.below(2)]),
            "reloadOnCreate": dice.below(2) == 0,
            "reloadOnDelete": dice.below(2) == 0,
        }));
        for step in 0..30 {
            let source = SOURCES[dice.below(4)];
            match dice.below(3) {
                0 => namespace.set(source, &dice.below(2).to_string()),
                1 => drop(namespace.objects.remove(&format!("ConfigMap/{source}"))),
                _ => {
                    let annotations = json!({
                        AUTO: (["true", "false"][dice.below(2)]),
                        "configmap.reloader.stakater.com/reload": (["", "a", "[ab]", ".*"][dice.below(4)]),
                    });
                    namespace.put(deployment(WORKLOADS[dice.below(2)], annotations, &dice.sources()));
                }
            }
            namespace.reconcile(usize::MAX);
            assert_eq!(namespace.reconcile(usize::MAX), 0, "seed {seed}, step {step}");
        }
    }
}

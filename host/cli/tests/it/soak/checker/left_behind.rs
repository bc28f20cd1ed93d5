//! Finalizers that hold nothing, and children and Neutron resources whose owner has gone.

use super::state::State;
use crate::harness::*;
use crate::soak::objects::*;

pub fn check(state: &State) -> Vec<String> {
    let is_gone = |owner: &str| !state.objects.iter().any(|object| uid(object) == owner);
    let mut left = Vec::new();
    for object in &state.objects {
        let held: Vec<&str> = finalizers(object).collect();
        let is_unmirrored = is(object, SECRET) && annotation(object, MIRROR_TO).is_none();
        if is_terminating(object) || (is_unmirrored && !held.is_empty()) {
            left.push(format!("{} still has the finalizers {held:?}", title(object)));
        }
        if parent_of(object).is_some_and(is_gone) {
            left.push(format!("{} has outlived its parent", title(object)));
        }
    }
    for (what, all) in [("network", &state.networks), ("subnet", &state.subnets), ("port", &state.ports)] {
        for item in all.iter().filter(|item| made_for(item).is_some_and(is_gone)) {
            left.push(format!("the {what} {} ({}) has outlived its object", item["name"], item["id"]));
        }
    }
    left
}

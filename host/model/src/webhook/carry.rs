//! Carries a mutation over to the real object. A plugin's types may lack fields and add defaults, so only
//! what differs between its own spellings of the object, before and after, is changed.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Value};

use crate::fields;

/// What an item of a list is recognised by, if it has that.
type Identity = fn(&Value) -> Option<[u8; 32]>;

/// `original`, changed as `before` was to give `after`. A member that is null counts as absent.
pub(super) fn carry(original: &Value, before: &Value, after: &Value) -> Value {
    match (original, before, after) {
        _ if fields::same(before, after) => original.clone(),
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null, Value::Object(wanted)) => {
            let mut members: Map<_, _> = original.as_object().cloned().unwrap_or_default();
            members.retain(|name, _| before[name].is_null() || !after[name].is_null());
            for (name, value) in wanted {
                if !value.is_null() && !fields::same(&before[name], value) {
                    members.insert(name.clone(), carry(&original[name], &before[name], value));
                }
            }
            Value::Object(members)
        }
        (Value::Array(original), Value::Array(before), Value::Array(after))
            if original.len() == before.len() =>
        {
            let item = |(item, source): (&Value, Option<usize>)| match source {
                Some(index) => carry(&original[index], &before[index], item),
                None => item.clone(),
            };
            after.iter().zip(sources(before, after)).map(item).collect()
        }
        _ => after.clone(),
    }
}

/// For each item of `after`, the item of `before` that it came from: an equal one, or else one with its
/// name, or else the one in its place.
fn sources(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let (mut sources, mut taken) = (vec![None; after.len()], vec![false; before.len()]);
    let identities: [Identity; 2] =
        [|item| Some(fields::digest(item)), |item| item.get("name").map(fields::digest)];
    for identity in identities {
        let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, item) in before.iter().enumerate().filter(|(index, _)| !taken[*index]) {
            identity(item)
                .into_iter()
                .for_each(|identity| free.entry(identity).or_default().push_back(index));
        }
        for (item, source) in after.iter().zip(&mut sources).filter(|(_, source)| source.is_none()) {
            *source = identity(item).and_then(|identity| free.get_mut(&identity)?.pop_front());
            source.inspect(|index| taken[*index] = true);
        }
    }
    for (index, source) in sources.iter_mut().enumerate().take(before.len()) {
        // An item with another name is another item.
        if source.is_none() && !taken[index] && before[index].get("name").is_none() {
            *source = Some(index);
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_fields_survive_and_the_defaults_of_the_types_stay_out() {
        let original = json!({"spec": {"future": 1, "gone": true, "deep": {"future": 2}}});
        let before = json!({"spec": {"gone": true, "zero": 0, "none": null}});
        let after = json!({"spec": {"zero": 0, "none": null, "deep": {"new": 3}}});
        assert_eq!(
            carry(&original, &before, &after),
            json!({"spec": {"future": 1, "deep": {"future": 2, "new": 3}}})
        );
    }

    #[test]
    fn items_keep_their_unknown_fields_when_a_list_is_reordered_and_edited() {
        let original = json!([{"name": "a", "x": 1}, {"name": "b", "x": 2}, {"name": "c", "x": 3}]);
        let before = json!([{"name": "a"}, {"name": "b"}, {"name": "c"}]);
        let after = json!([{"name": "new"}, {"name": "c"}, {"name": "b", "image": "i"}]);
        let carried = json!([{"name": "new"}, {"name": "c", "x": 3}, {"name": "b", "x": 2, "image": "i"}]);
        assert_eq!(carry(&original, &before, &after), carried);
    }

    #[test]
    fn an_item_without_a_name_is_known_by_its_place() {
        let (original, before) = (json!([{"key": "a", "x": 1}]), json!([{"key": "a"}]));
        let after = json!([{"key": "b"}, {"key": "c"}]);
        assert_eq!(carry(&original, &before, &after), json!([{"key": "b", "x": 1}, {"key": "c"}]));
    }

    fn tree() -> impl Strategy<Value = Value> {
        (0..3).prop_map(Value::from).prop_recursive(4, 32, 4, |inner| {
            let name = prop::sample::select(vec!["name", "a", "b"]).prop_map(String::from);
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map(name, inner, 0..3)
                    .prop_map(|members| members.into_iter().collect()),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn with_types_that_lack_nothing_the_result_is_the_plugins(before in tree(), after in tree()) {
            prop_assert_eq!(carry(&before, &before, &after), after);
        }
    }
}

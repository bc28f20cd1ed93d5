//! What a mirror holds, and the write that gets it there.
//!
//! An update is a merge patch and no apply, because a key that the source has lost must leave the mirror
//! whichever field manager set it: the original's, a person's or this plugin's.

use std::time::SystemTime;

use tholepin_sdk::prelude::*;
use tholepin_sdk::serde_json::Map;

use crate::annotations::{AUTO_REFLECTS, REFLECTED_AT, REFLECTED_VERSION, REFLECTS};
use crate::object::{Data, Reflectable};

/// A new automatic mirror. The source's labels, annotations and `immutable` stay behind.
pub fn new_mirror(source: &Reflectable, namespace: &str, now: SystemTime) -> Value {
    let metadata = json!({"name": source.metadata.name, "namespace": namespace, "annotations": marks(source, true, now)});
    let [data, binary_data] =
        [&source.data, &source.binary_data].map(|it| Some(it).filter(|it| !it.is_empty()));
    let mut mirror = json!({
        "apiVersion": "v1", "kind": source.kind, "metadata": metadata,
        "type": source.r#type, "data": data, "binaryData": binary_data,
    });
    if let Some(fields) = mirror.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    mirror
}

/// The merge patch that brings `mirror` up to date, unless it is.
pub fn update(source: &Reflectable, mirror: &Reflectable, now: SystemTime) -> Option<Value> {
    let mut patch = Map::new();
    for (field, wanted, held) in
        [("data", &source.data, &mirror.data), ("binaryData", &source.binary_data, &mirror.binary_data)]
    {
        if wanted != held {
            patch.insert(field.into(), difference(wanted, held));
        }
    }
    // A repair of the data alone has no time in it. If admission undoes the repair, the host then sees the
    // same patch again, and stops sending it.
    if is_behind(source, mirror) || mirror.is_set(AUTO_REFLECTS) != mirror.is_automatic() {
        let mut marks = marks(source, mirror.is_automatic(), now);
        // A person's spelling of it stays, or the tool that deploys the mirror would set it back.
        marks.remove(REFLECTS);
        patch.insert("metadata".into(), json!({"annotations": marks}));
    }
    (!patch.is_empty()).then(|| patch.into())
}

/// Whether the API server would refuse the data because the mirror is immutable.
pub fn is_frozen(source: &Reflectable, mirror: &Reflectable) -> bool {
    mirror.immutable && (source.data != mirror.data || source.binary_data != mirror.binary_data)
}

/// Whether only a new automatic mirror can be right. A Secret's type cannot be changed.
pub fn needs_replacing(source: &Reflectable, mirror: &Reflectable) -> bool {
    is_frozen(source, mirror) || (source.r#type != mirror.r#type && is_behind(source, mirror))
}

fn is_behind(source: &Reflectable, mirror: &Reflectable) -> bool {
    mirror.annotation(REFLECTED_VERSION) != source.version()
}

fn difference(wanted: &Data, held: &Data) -> Value {
    let removed = held.keys().filter(|key| !wanted.contains_key(*key)).map(|key| (key, None));
    let changed = wanted.iter().filter(|(key, value)| held.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| (key, Some(value.as_str())));
    removed.chain(changed).map(|(key, value)| (key.as_str(), value)).collect()
}

/// The annotations by which the original knows a mirror, spelt as it spells them.
fn marks(source: &Reflectable, is_automatic: bool, now: SystemTime) -> Map<String, Value> {
    let since_epoch = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let time = jiff::Timestamp::UNIX_EPOCH.saturating_add(since_epoch).unwrap_or_default();
    let marks = [
        (AUTO_REFLECTS, if is_automatic { "True" } else { "False" }.to_owned()),
        (REFLECTS, source.address().to_string()),
        (REFLECTED_VERSION, source.version().to_owned()),
        (REFLECTED_AT, format!("{time:.7}").replace('Z', "+00:00")),
    ];
    marks.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of two keys is missing, or has one of two values, in `data` or in `binaryData`.
    fn contents() -> impl Iterator<Item = Reflectable> {
        (0..25).map(|n| {
            let mut object = Reflectable::default();
            for (key, state) in [("a", n % 5), ("b", n / 5)].into_iter().filter(|(_, state)| *state < 4) {
                let field = if state < 2 { &mut object.data } else { &mut object.binary_data };
                field.insert(key.into(), (state % 2).to_string());
            }
            object
        })
    }

    #[test]
    fn one_patch_makes_any_content_any_other_and_none_follows() {
        for (source, mut mirror) in
            (0..25).flat_map(|n| contents().map(move |it| (contents().nth(n).unwrap(), it)))
        {
            let patch = update(&source, &mirror, SystemTime::UNIX_EPOCH).unwrap_or_default();

            for (field, held) in [("data", &mut mirror.data), ("binaryData", &mut mirror.binary_data)] {
                for (key, value) in patch[field].as_object().into_iter().flatten() {
                    let old = match value.as_str() {
                        Some(value) => held.insert(key.clone(), value.into()),
                        None => held.remove(key),
                    };
                    assert_ne!(old.as_deref(), value.as_str(), "{patch} repeats {key}");
                }
            }
            assert_eq!((&mirror.data, &mirror.binary_data), (&source.data, &source.binary_data));
            assert_eq!(update(&source, &mirror, SystemTime::UNIX_EPOCH), None);
        }
    }
}

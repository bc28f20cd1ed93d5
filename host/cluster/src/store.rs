//! The cached objects of one kind, sorted by namespace and name, which serves as the namespace index.
//! Owners are always indexed. A label or a field is indexed from the first list that selects by it.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use tholepin_model::object::{Key, Object, Query};

/// Past this many, a list by another label or field is answered by a scan.
const MAX_INDEXES: usize = 32;

/// Something about an object that a list can ask for.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum Term<'a> {
    Owner(&'a str),
    Label(&'a str, &'a str),
    HasLabel(&'a str),
    Field(&'a str, &'a str),
}

/// Each way to narrow `query` down: an object that matches has one term of every entry.
pub(crate) fn alternatives(query: &Query) -> impl Iterator<Item = Vec<Term<'_>>> {
    let labels = query.labels.needed_labels().map(|(key, values)| match values {
        Some(values) => values.iter().map(|value| Term::Label(key, value)).collect(),
        None => vec![Term::HasLabel(key)],
    });
    let fields = query.fields.0.iter().map(|(path, value)| vec![Term::Field(path, value)]);
    query.owner.iter().map(|uid| vec![Term::Owner(uid)]).chain(fields).chain(labels)
}

/// An object that is ordered and found by its key, which a map would hold a second time.
struct ByKey(Arc<Object>);

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        self.0.key()
    }
}

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key().cmp(other.0.key())
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

impl Eq for ByKey {}

#[derive(Default)]
pub(crate) struct Store {
    objects: BTreeSet<ByKey>,
    /// By the hash of a term. A collision only adds a candidate, and each candidate is checked.
    index: BTreeSet<(u64, Key)>,
    hasher: RandomState,
    labels: BTreeSet<String>,
    fields: BTreeSet<String>,
    bytes: usize,
}

fn first_key(namespace: Option<&str>) -> Key {
    Key::new(namespace, "")
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.objects.get(key).map(|found| &found.0)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Object>> {
        self.objects.iter().map(|object| &object.0)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn hashes(&self, object: &Object) -> Vec<u64> {
        let hash = |term: Term| self.hasher.hash_one(term);
        let labels = self
            .labels
            .iter()
            .filter_map(|key| Some([Term::Label(key, object.label(key)?), Term::HasLabel(key)]));
        let fields = self.fields.iter().map(|path| hash(Term::Field(path, &object.field(path))));
        object.owner_terms().map(Term::Owner).chain(labels.flatten()).map(hash).chain(fields).collect()
    }

    /// Puts `object` in, and returns the one that it replaces.
    pub fn insert(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let old = self.remove(object.key());
        self.index.extend(self.hashes(&object).into_iter().map(|hash| (hash, object.key().clone())));
        self.bytes += object.size();
        self.objects.insert(ByKey(object));
        old
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        let old = self.objects.take(key)?.0;
        for hash in self.hashes(&old) {
            self.index.remove(&(hash, key.clone()));
        }
        self.bytes -= old.size();
        Some(old)
    }

    fn covers(&self, term: Term) -> bool {
        match term {
            Term::Owner(_) => true,
            Term::Label(key, _) | Term::HasLabel(key) => self.labels.contains(key),
            Term::Field(path, _) => self.fields.contains(path),
        }
    }

    /// Whether [`Store::index_for`] would add anything.
    pub fn lacks_index_for(&self, query: &Query) -> bool {
        query.owner.is_none()
            && self.labels.len() + self.fields.len() < MAX_INDEXES
            && alternatives(query).flatten().any(|term| !self.covers(term))
    }

    /// Indexes the labels and fields that `query` asks for.
    pub fn index_for(&mut self, query: &Query) {
        if !self.lacks_index_for(query) {
            return;
        }
        self.labels.extend(query.labels.needed_labels().map(|(key, _)| key.to_owned()).take(MAX_INDEXES));
        self.fields.extend(query.fields.0.keys().take(MAX_INDEXES).cloned());
        let entries = |object: &Arc<Object>| {
            let key = object.key().clone();
            self.hashes(object).into_iter().map(move |hash| (hash, key.clone()))
        };
        self.index = self.iter().flat_map(entries).collect();
    }

    fn with_any<'a>(
        &'a self,
        terms: &'a [Term],
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Key> {
        terms.iter().flat_map(move |term| {
            let hash = self.hasher.hash_one(term);
            let within = move |(found, key): &&(u64, Key)| {
                *found == hash && (namespace.is_none() || key.namespace() == namespace)
            };
            self.index.range((hash, first_key(namespace))..).take_while(within).map(|(_, key)| key)
        })
    }

    /// The objects that match `query`.
    pub fn list(&self, query: &Query) -> Vec<Arc<Object>> {
        let namespace = query.namespace.as_deref();
        let indexed: Vec<Vec<Term>> =
            alternatives(query).filter(|terms| terms.iter().all(|t| self.covers(*t))).collect();
        // Finds the index entry with the fewest candidates, without counting a large one to its end.
        let narrowest = [16, 256, 4096]
            .into_iter()
            .find_map(|bound| {
                indexed.iter().find(|terms| self.with_any(terms, namespace).nth(bound).is_none())
            })
            .or(indexed.first());
        let candidates: Box<dyn Iterator<Item = &Arc<Object>>> = match narrowest {
            Some(terms) => {
                let keys: BTreeSet<&Key> = self.with_any(terms, namespace).collect();
                Box::new(keys.into_iter().filter_map(|key| self.get(key)))
            }
            None => {
                let within =
                    |object: &&Arc<Object>| namespace.is_none() || object.key().namespace() == namespace;
                Box::new(
                    self.objects
                        .range::<Key, _>(first_key(namespace)..)
                        .map(|object| &object.0)
                        .take_while(within),
                )
            }
        };
        candidates.filter(|object| query.matches(object)).cloned().collect()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    pub fn seeded() -> Config {
        Config { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
    }

    pub fn objects() -> impl Strategy<Value = Arc<Object>> {
        let labels = proptest::collection::btree_map("[ab]", "[xy]", 0..3);
        ("[mn]", "[1-4]", labels, proptest::option::of("[pq]"), "[uv]?").prop_map(|(namespace, name, labels, owner, node)| {
            let owner = owner.map(|uid| [json!({"apiVersion": "v1", "kind": "K", "name": "n", "uid": uid, "controller": true})]);
            let metadata = json!({"namespace": namespace, "name": name, "labels": labels, "ownerReferences": owner});
            let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}});
            Arc::new(Object::from_value(&object).unwrap())
        })
    }

    pub fn queries() -> impl Strategy<Value = Query> {
        let labels =
            proptest::sample::select(&["", "a", "!a", "a=x", "a!=x", "a in (x,y),b=y", "b,a notin (x)"][..]);
        let optional = |pattern: &'static str| proptest::option::weighted(0.3, pattern);
        (optional("[mn]"), labels, optional("[uv]?"), optional("[pq]")).prop_map(
            |(namespace, labels, node, owner)| {
                let fields = node.map_or(json!({}), |node| json!({"spec.nodeName": node}));
                serde_json::from_value(
                    json!({"namespace": namespace, "labels": labels, "fields": fields, "owner": owner}),
                )
                .unwrap()
            },
        )
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_list_is_a_filter_over_the_replayed_events(
            steps in proptest::collection::vec((objects(), proptest::bool::weighted(0.25), queries()), 1..40),
        ) {
            let (mut store, mut model) = (Store::default(), BTreeMap::new());
            for (object, delete, query) in steps {
                if delete {
                    prop_assert_eq!(store.remove(object.key()), model.remove(object.key()));
                } else {
                    prop_assert_eq!(store.insert(object.clone()), model.insert(object.key().clone(), object));
                }
                store.index_for(&query);
                let expected: Vec<_> = model.values().filter(|object| query.matches(object)).cloned().collect();
                prop_assert_eq!(store.list(&query), expected);
                prop_assert_eq!(store.bytes(), model.values().map(|object| object.size()).sum::<usize>());
            }
        }
    }
}

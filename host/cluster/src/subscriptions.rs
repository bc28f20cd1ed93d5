//! Who read what of one kind. Memory is in proportion to the reads. A change costs time in
//! proportion to the readers that it wakes, because each list is filed under one of its terms.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use tholepin_model::object::{Key, Object, Query};

use crate::store::{Term, alternatives};

/// One read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Interest {
    /// An object by name, whether or not it exists.
    Object(Key),
    /// Whatever matches.
    List(Arc<Query>),
}

struct Listed {
    anchors: Vec<u64>,
    readers: BTreeSet<Key>,
}

/// The reads of one kind, by the keys of the objects whose reconciles made them.
#[derive(Default)]
pub struct Subscriptions {
    /// What was read, and who read it.
    objects: BTreeSet<(Key, Key)>,
    lists: HashMap<Arc<Query>, Listed>,
    /// Lists by the hash of their namespace and of a term that every match has.
    anchors: HashMap<u64, HashSet<Arc<Query>>>,
    /// How many lists ask for each field.
    fields: HashMap<String, usize>,
    hasher: RandomState,
}

impl Subscriptions {
    fn anchor(&self, namespace: Option<&str>, term: Option<Term>) -> u64 {
        self.hasher.hash_one((namespace, term))
    }

    /// The least crowded place to file `query`.
    fn anchors_for(&self, query: &Query) -> Vec<u64> {
        let namespace = query.namespace.as_deref();
        let crowd = |anchors: &Vec<u64>| {
            anchors.iter().filter_map(|a| self.anchors.get(a)).map(HashSet::len).sum::<usize>()
        };
        alternatives(query)
            .map(|terms| terms.into_iter().map(|term| self.anchor(namespace, Some(term))).collect())
            .min_by_key(crowd)
            .unwrap_or_else(|| vec![self.anchor(namespace, None)])
    }

    /// From now on, a change to what `interest` covers wakes `reader`.
    pub fn add(&mut self, interest: &Interest, reader: &Key) {
        let query = match interest {
            Interest::Object(key) => {
                self.objects.insert((key.clone(), reader.clone()));
                return;
            }
            Interest::List(query) => query,
        };
        if let Some(listed) = self.lists.get_mut(query) {
            listed.readers.insert(reader.clone());
            return;
        }
        let anchors = self.anchors_for(query);
        for anchor in &anchors {
            self.anchors.entry(*anchor).or_default().insert(query.clone());
        }
        for path in query.fields.0.keys() {
            *self.fields.entry(path.clone()).or_default() += 1;
        }
        self.lists.insert(query.clone(), Listed { anchors, readers: BTreeSet::from([reader.clone()]) });
    }

    /// Undoes [`Subscriptions::add`].
    pub fn remove(&mut self, interest: &Interest, reader: &Key) {
        let query = match interest {
            Interest::Object(key) => {
                self.objects.remove(&(key.clone(), reader.clone()));
                return;
            }
            Interest::List(query) => query,
        };
        let emptied = self
            .lists
            .get_mut(query)
            .is_some_and(|listed| listed.readers.remove(reader) && listed.readers.is_empty());
        let Some(listed) = emptied.then(|| self.lists.remove(query)).flatten() else { return };
        for anchor in listed.anchors {
            if self
                .anchors
                .get_mut(&anchor)
                .is_some_and(|queries| queries.remove(query) && queries.is_empty())
            {
                self.anchors.remove(&anchor);
            }
        }
        for path in query.fields.0.keys() {
            self.fields.entry(path.clone()).and_modify(|count| *count -= 1);
        }
        self.fields.retain(|_, count| *count > 0);
    }

    /// Adds to `woken` each reader whose reads cover this state of an object.
    pub fn readers_of(&self, object: &Object, woken: &mut BTreeSet<Key>) {
        let by_name = self.objects.range((object.key().clone(), Key::new(None, ""))..);
        woken.extend(by_name.take_while(|(read, _)| read == object.key()).map(|(_, reader)| reader.clone()));
        if self.lists.is_empty() {
            return;
        }
        let fields: Vec<(&str, String)> =
            self.fields.keys().map(|path| (path.as_str(), object.field(path))).collect();
        let labels = object.labels().flat_map(|(key, value)| [Term::Label(key, value), Term::HasLabel(key)]);
        let terms = object
            .owner_uids()
            .map(Term::Owner)
            .chain(labels)
            .chain(fields.iter().map(|(p, v)| Term::Field(p, v)));
        for term in terms.map(Some).chain([None]) {
            for namespace in object.key().namespace().map(Some).into_iter().chain([None]) {
                let queries = self.anchors.get(&self.anchor(namespace, term)).into_iter().flatten();
                let listed =
                    queries.filter(|query| query.matches(object)).filter_map(|query| self.lists.get(query));
                woken.extend(listed.flat_map(|listed| listed.readers.iter().cloned()));
            }
        }
    }

    /// Everyone who has read anything.
    pub fn readers(&self) -> BTreeSet<Key> {
        let listing = self.lists.values().flat_map(|listed| &listed.readers);
        self.objects.iter().map(|(_, reader)| reader).chain(listing).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::store::tests::{objects, queries, seeded};

    fn interests() -> impl Strategy<Value = Interest> {
        prop_oneof![
            objects().prop_map(|object| Interest::Object(object.key().clone())),
            queries().prop_map(|query| Interest::List(Arc::new(query))),
        ]
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_change_wakes_exactly_those_who_read_it_and_nothing_outlives_its_readers(
            reads in proptest::collection::hash_set((interests(), "[r-t]"), 0..24),
            changed in objects(),
        ) {
            let mut subscriptions = Subscriptions::default();
            let mut reads: Vec<_> = reads.into_iter().map(|(interest, name)| (interest, Key::new(None, &name))).collect();
            reads.iter().for_each(|(interest, reader)| subscriptions.add(interest, reader));
            while let Some((interest, reader)) = reads.pop() {
                subscriptions.remove(&interest, &reader);
                let covers = |interest: &Interest| match interest {
                    Interest::Object(key) => key == changed.key(),
                    Interest::List(query) => query.matches(&changed),
                };
                let expected = reads.iter().filter(|(interest, _)| covers(interest)).map(|(_, reader)| reader.clone());
                let mut woken = BTreeSet::new();
                subscriptions.readers_of(&changed, &mut woken);
                prop_assert_eq!(woken, expected.collect::<BTreeSet<_>>());
            }
            let Subscriptions { objects, lists, anchors, fields, .. } = subscriptions;
            prop_assert_eq!(objects.len() + lists.len() + anchors.len() + fields.len(), 0);
        }
    }
}

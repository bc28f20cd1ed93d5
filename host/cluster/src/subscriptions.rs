//! Who read what of one kind. Memory is in proportion to the reads. A change costs time in
//! proportion to the readers that it wakes, because each list is filed under one of its terms.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};

use tholepin_model::object::{Key, Object, Query};

use crate::store::{Term, alternatives};

/// Two things with one hash cost a needless reconcile, and no more. It is keyed, so none can plan that.
pub(crate) fn hash(value: impl Hash) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one(value)
}

/// One read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Interest(Read);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Read {
    /// The hash of a key or of an owner. Nearly every reconcile makes these, so they are kept small.
    Exact(u64),
    List(Arc<Query>),
}

impl Interest {
    /// An object by name, whether or not it exists.
    pub fn object(key: &Key) -> Interest {
        Interest(Read::Exact(hash(key)))
    }

    /// Whatever matches. For a list by owner, whatever has that owner.
    pub fn list(query: &Query) -> Interest {
        Interest(match &query.owner {
            Some(uid) => Read::Exact(hash(Term::Owner(uid))),
            None => Read::List(Arc::new(query.clone())),
        })
    }
}

/// The id of a watch, and the key of the object whose reconcile read through it.
pub(crate) type Reader = (u64, Key);

struct Listed {
    anchors: Vec<u64>,
    readers: BTreeSet<Reader>,
}

/// The reads of one kind, by every controller.
#[derive(Default)]
pub(crate) struct Subscriptions {
    exact: BTreeSet<(u64, Option<Reader>)>,
    lists: HashMap<Arc<Query>, Listed>,
    /// Lists by the hash of their namespace and of a term that every match has.
    anchors: HashMap<u64, HashSet<Arc<Query>>>,
    /// How many lists ask for each field.
    fields: HashMap<String, usize>,
}

fn anchor(namespace: Option<&str>, term: Option<Term>) -> u64 {
    hash((namespace, term))
}

impl Subscriptions {
    /// The least crowded place to file `query`.
    fn anchors_for(&self, query: &Query) -> Vec<u64> {
        let namespace = query.namespace.as_deref();
        let crowd = |anchors: &Vec<u64>| {
            anchors.iter().filter_map(|a| self.anchors.get(a)).map(HashSet::len).sum::<usize>()
        };
        alternatives(query)
            .map(|terms| terms.into_iter().map(|term| anchor(namespace, Some(term))).collect())
            .min_by_key(crowd)
            .unwrap_or_else(|| vec![anchor(namespace, None)])
    }

    /// From now on, a change to what `interest` covers wakes `reader`.
    pub fn add(&mut self, interest: &Interest, reader: Reader) {
        let query = match &interest.0 {
            Read::Exact(hash) => {
                self.exact.insert((*hash, Some(reader)));
                return;
            }
            Read::List(query) => query,
        };
        if let Some(listed) = self.lists.get_mut(query) {
            listed.readers.insert(reader);
            return;
        }
        let anchors = self.anchors_for(query);
        for anchor in &anchors {
            self.anchors.entry(*anchor).or_default().insert(query.clone());
        }
        for path in query.fields.0.keys() {
            *self.fields.entry(path.clone()).or_default() += 1;
        }
        self.lists.insert(query.clone(), Listed { anchors, readers: BTreeSet::from([reader]) });
    }

    /// Undoes [`Subscriptions::add`].
    pub fn remove(&mut self, interest: &Interest, reader: Reader) {
        let query = match &interest.0 {
            Read::Exact(hash) => {
                self.exact.remove(&(*hash, Some(reader)));
                return;
            }
            Read::List(query) => query,
        };
        let emptied = self
            .lists
            .get_mut(query)
            .is_some_and(|listed| listed.readers.remove(&reader) && listed.readers.is_empty());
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

    /// Gives `wake` each reader whose reads cover this state of an object, perhaps more than once.
    pub fn readers_of(&self, object: &Object, mut wake: impl FnMut(&Reader)) {
        for read in object.owner_uids().map(|uid| hash(Term::Owner(uid))).chain([hash(object.key())]) {
            let found = self.exact.range((read, None)..).take_while(|(other, _)| *other == read);
            found.flat_map(|(_, reader)| reader).for_each(&mut wake);
        }
        if self.lists.is_empty() {
            return;
        }
        let fields: Vec<(&str, String)> =
            self.fields.keys().map(|path| (path.as_str(), object.field(path))).collect();
        let labels = object.labels().flat_map(|(key, value)| [Term::Label(key, value), Term::HasLabel(key)]);
        let terms = labels.chain(fields.iter().map(|(p, v)| Term::Field(p, v)));
        for term in terms.map(Some).chain([None]) {
            for namespace in object.key().namespace().map(Some).into_iter().chain([None]) {
                let queries = self.anchors.get(&anchor(namespace, term)).into_iter().flatten();
                let listed =
                    queries.filter(|query| query.matches(object)).filter_map(|query| self.lists.get(query));
                listed.flat_map(|listed| &listed.readers).for_each(&mut wake);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::store::tests::{objects, queries, seeded};

    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    enum Asked {
        Get(Key),
        List(Query),
    }

    impl Asked {
        fn interest(&self) -> Interest {
            match self {
                Asked::Get(key) => Interest::object(key),
                Asked::List(query) => Interest::list(query),
            }
        }

        fn covers(&self, object: &Object) -> bool {
            match self {
                Asked::Get(key) => key == object.key(),
                Asked::List(query) => query.matches(object),
            }
        }
    }

    fn reads() -> impl Strategy<Value = Asked> {
        // The host lists by owner and by nothing else at once.
        let plain = |query: Query| match query.owner {
            None => query,
            owner => Query { owner, ..Query::default() },
        };
        prop_oneof![
            objects().prop_map(|object| Asked::Get(object.key().clone())),
            queries().prop_map(plain).prop_map(Asked::List),
        ]
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_change_wakes_exactly_those_who_read_it_and_nothing_outlives_its_readers(
            reads in proptest::collection::hash_set((reads(), 0..2u64, "[r-t]"), 0..24),
            changed in objects(),
        ) {
            let mut subscriptions = Subscriptions::default();
            let mut reads: Vec<_> = reads.into_iter().map(|(asked, id, name)| (asked, (id, Key::new(None, &name)))).collect();
            reads.iter().for_each(|(asked, reader)| subscriptions.add(&asked.interest(), reader.clone()));
            while let Some((asked, reader)) = reads.pop() {
                subscriptions.remove(&asked.interest(), reader);
                let expected = reads.iter().filter(|(asked, _)| asked.covers(&changed)).map(|(_, reader)| reader.clone());
                let mut woken = BTreeSet::new();
                subscriptions.readers_of(&changed, |reader| woken.extend([reader.clone()]));
                prop_assert_eq!(woken, expected.collect::<BTreeSet<_>>());
            }
            let Subscriptions { exact, lists, anchors, fields } = subscriptions;
            prop_assert_eq!(exact.len() + lists.len() + anchors.len() + fields.len(), 0);
        }
    }
}

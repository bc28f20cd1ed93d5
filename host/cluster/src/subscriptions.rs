//! Records which reconciles read which objects of one kind, so that a change enqueues them again. Memory is
//! proportional to the reads. Each list is indexed under one of its selector terms, so a change costs time
//! in proportion to the readers that it wakes. Lists that the index cannot separate are limited per
//! controller.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};

use tholepin_model::object::{Key, Object, Query};

use crate::store::{Term, alternatives};

/// A hash collision costs only a needless reconcile. The hash is keyed, so nobody can construct collisions.
pub(crate) fn hash(value: impl Hash) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one(value)
}

/// How many different fields one controller's lists of a kind may select by. Every change is checked for
/// each.
const MAX_FIELDS: usize = 64;
/// How many of its lists may be filed under one term. Each change with that term is compared with all.
const MAX_ALIKE: usize = 1000;
/// A list with more readers than this wakes each only once, until it is read again.
const WIDELY_READ: usize = 32;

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

    /// About how much memory a subscription to it takes.
    pub fn size(&self) -> usize {
        const ENTRIES: usize = 128;
        match &self.0 {
            Read::Exact(_) => ENTRIES,
            Read::List(query) => 4 * ENTRIES + query.size(),
        }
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

#[derive(Default)]
struct Listed {
    anchors: Vec<u64>,
    /// The readers that the next change wakes.
    readers: BTreeSet<Reader>,
    /// The readers that a change has woken, and that have not read the list again yet.
    woken: BTreeSet<Reader>,
    /// How many of both each watch has.
    watches: Counts<u64>,
}

/// How often each thing is in use.
struct Counts<T>(HashMap<T, usize>);

impl<T> Default for Counts<T> {
    fn default() -> Self {
        Counts(HashMap::new())
    }
}

impl<T: Hash + Eq> Counts<T> {
    fn add(&mut self, thing: T) {
        *self.0.entry(thing).or_default() += 1;
    }

    fn remove(&mut self, thing: &T) {
        if self.0.get_mut(thing).is_some_and(|count| std::mem::replace(count, *count - 1) == 1) {
            self.0.remove(thing);
        }
    }
}

/// The cost that one watch's lists add to every change.
#[derive(Default)]
struct Usage {
    fields: Counts<String>,
    anchors: Counts<u64>,
}

/// The reads of one kind, by every controller.
#[derive(Default)]
pub(crate) struct Subscriptions {
    exact: BTreeSet<(u64, Option<Reader>)>,
    lists: HashMap<Arc<Query>, Listed>,
    /// Lists by the hash of their namespace and of a term that every match has.
    anchors: HashMap<u64, HashSet<Arc<Query>>>,
    /// How many lists ask for each field.
    fields: Counts<String>,
    usage: HashMap<u64, Usage>,
}

fn anchor(namespace: Option<&str>, term: Option<Term>) -> u64 {
    hash((namespace, term))
}

impl Subscriptions {
    /// The least used index entries under which `query` can be stored.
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

    /// From now on, a change to what `interest` covers wakes `reader`. The error names the limit that
    /// its controller has reached.
    pub fn add(&mut self, interest: &Interest, reader: Reader) -> Result<(), String> {
        let query = match &interest.0 {
            Read::Exact(hash) => {
                self.exact.insert((*hash, Some(reader)));
                return Ok(());
            }
            Read::List(query) => query,
        };
        let known = self.lists.get(query);
        if known.is_none_or(|listed| !listed.watches.0.contains_key(&reader.0)) {
            let anchors = known.map_or_else(|| self.anchors_for(query), |listed| listed.anchors.clone());
            self.charge(reader.0, query, &anchors)?;
            if !self.lists.contains_key(query) {
                for anchor in &anchors {
                    self.anchors.entry(*anchor).or_default().insert(query.clone());
                }
                query.fields.0.keys().for_each(|path| self.fields.add(path.clone()));
                self.lists.insert(query.clone(), Listed { anchors, ..Listed::default() });
            }
        }
        if let Some(listed) = self.lists.get_mut(query) {
            let (watch, was_woken) = (reader.0, listed.woken.remove(&reader));
            if listed.readers.insert(reader) && !was_woken {
                listed.watches.add(watch);
            }
        }
        Ok(())
    }

    /// Counts a list that is new to `watch` against its limits.
    fn charge(&mut self, watch: u64, query: &Query, anchors: &[u64]) -> Result<(), String> {
        let usage = self.usage.entry(watch).or_default();
        let new_fields = query.fields.0.keys().filter(|path| !usage.fields.0.contains_key(*path)).count();
        if usage.fields.0.len() + new_fields > MAX_FIELDS {
            return Err(format!(
                "the controller's lists select by more than the limit of {MAX_FIELDS} different fields: select by a label, or by one field with different values"
            ));
        }
        if anchors.iter().any(|anchor| usage.anchors.0.get(anchor) >= Some(&MAX_ALIKE)) {
            return Err(format!(
                "the controller has more than the limit of {MAX_ALIKE} lists that no label or field tells apart: give each a term such as key=value"
            ));
        }
        query.fields.0.keys().for_each(|path| usage.fields.add(path.clone()));
        anchors.iter().for_each(|anchor| usage.anchors.add(*anchor));
        Ok(())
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
        let Some(listed) = self.lists.get_mut(query) else { return };
        if !listed.readers.remove(&reader) && !listed.woken.remove(&reader) {
            return;
        }
        listed.watches.remove(&reader.0);
        if let Some(usage) =
            self.usage.get_mut(&reader.0).filter(|_| !listed.watches.0.contains_key(&reader.0))
        {
            query.fields.0.keys().for_each(|path| usage.fields.remove(path));
            listed.anchors.iter().for_each(|anchor| usage.anchors.remove(anchor));
            if usage.anchors.0.is_empty() {
                self.usage.remove(&reader.0);
            }
        }
        let Some(listed) = listed.watches.0.is_empty().then(|| self.lists.remove(query)).flatten() else {
            return;
        };
        for anchor in listed.anchors {
            if self
                .anchors
                .get_mut(&anchor)
                .is_some_and(|queries| queries.remove(query) && queries.is_empty())
            {
                self.anchors.remove(&anchor);
            }
        }
        query.fields.0.keys().for_each(|path| self.fields.remove(path));
    }

    /// Gives `wake` each reader whose reads cover this state of an object, perhaps more than once.
    /// `wake` says whether the reader will be reconciled for it.
    pub fn readers_of(&mut self, object: &Object, mut wake: impl FnMut(&Reader) -> bool) {
        for read in object.owner_terms().map(|uid| hash(Term::Owner(uid))).chain([hash(object.key())]) {
            let found = self.exact.range((read, None)..).take_while(|(other, _)| *other == read);
            found.flat_map(|(_, reader)| reader).for_each(|reader| _ = wake(reader));
        }
        if self.lists.is_empty() {
            return;
        }
        let fields: Vec<(&str, String)> =
            self.fields.0.keys().map(|path| (path.as_str(), object.field(path))).collect();
        let labels = object.labels().flat_map(|(key, value)| [Term::Label(key, value), Term::HasLabel(key)]);
        let terms = labels.chain(fields.iter().map(|(p, v)| Term::Field(p, v)));
        for term in terms.map(Some).chain([None]) {
            for namespace in object.key().namespace().map(Some).into_iter().chain([None]) {
                let queries = self.anchors.get(&anchor(namespace, term)).into_iter().flatten();
                for query in queries.filter(|query| query.matches(object)) {
                    let Some(Listed { readers, woken, .. }) = self.lists.get_mut(query) else { continue };
                    let is_wide = readers.len() + woken.len() > WIDELY_READ;
                    // The watch event for a reader's own write may be skipped, so that reader stays
                    // subscribed.
                    woken.extend(
                        readers.extract_if(.., |reader| wake(reader) && is_wide && reader.1 != *object.key()),
                    );
                }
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
            reads.iter().for_each(|(asked, reader)| subscriptions.add(&asked.interest(), reader.clone()).unwrap());
            while let Some((asked, reader)) = reads.pop() {
                subscriptions.remove(&asked.interest(), reader);
                let expected = reads.iter().filter(|(asked, _)| asked.covers(&changed)).map(|(_, reader)| reader.clone());
                let mut woken = BTreeSet::new();
                subscriptions.readers_of(&changed, |reader| {
                woken.extend([reader.clone()]);
                true
            });
                prop_assert_eq!(woken, expected.collect::<BTreeSet<_>>());
            }
            let Subscriptions { exact, lists, anchors, fields, usage } = subscriptions;
            prop_assert_eq!(exact.len() + lists.len() + anchors.len() + fields.0.len() + usage.len(), 0);
        }
    }
}

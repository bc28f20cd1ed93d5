//! A case as the [`Inputs`] of a call: its kinds, its objects and its replies.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Inputs, Request, Response};
use tholepin_model::manifest::Manifest;
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::question::ApiQuestion;
use tholepin_model::{built_in, singleton};

use super::answers::Answers;
use super::format::{Case, Scope};
use super::replies::Endpoints;

/// What stands in for discovery. A kind that it does not know exists.
#[derive(Clone)]
pub(super) struct Kinds(HashMap<Kind, Option<Arc<Resource>>>);

impl Kinds {
    pub fn new(case: &Case, manifest: &Manifest) -> Result<Kinds, String> {
        let mut kinds = Kinds(HashMap::from([(singleton::kind(), Some(singleton::resource()))]));
        for crd in manifest.definitions()? {
            kinds.0.extend(crd.resources().map(|resource| (resource.kind.clone(), Some(Arc::new(resource)))));
        }
        for facts in &case.kinds {
            let mut resource = kinds.get(&facts.kind()).map(Arc::unwrap_or_clone);
            if let (Some(resource), Some(scope)) = (&mut resource, facts.scope) {
                resource.namespaced = scope == Scope::Namespaced;
            }
            kinds.0.insert(facts.kind(), resource.filter(|_| facts.installed != Some(false)).map(Arc::new));
        }
        Ok(kinds)
    }

    pub fn get(&self, kind: &Kind) -> Option<Arc<Resource>> {
        self.0.get(kind).cloned().unwrap_or_else(|| {
            let resource = built_in::find(kind).unwrap_or_else(|| built_in::guess(kind));
            Some(Arc::new(Resource { has_status: true, ..resource }))
        })
    }
}

pub(super) struct World {
    kinds: Kinds,
    objects: BTreeMap<(Kind, Key), Arc<Object>>,
    pub endpoints: Mutex<Endpoints>,
    pub answers: Mutex<Answers>,
}

impl World {
    pub fn empty(kinds: &Kinds) -> World {
        World {
            kinds: kinds.clone(),
            objects: BTreeMap::new(),
            endpoints: Mutex::default(),
            answers: Mutex::default(),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    pub fn insert(&mut self, object: Arc<Object>) -> Result<(), String> {
        let (kind, key) = (object.kind(), object.key().clone());
        let twin = self.objects.insert((kind.clone(), key.clone()), object);
        twin.map_or(Ok(()), |_| Err(format!("the case has {kind} {key} twice")))
    }
}

#[async_trait]
impl Inputs for World {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        Ok(self.kinds.get(kind))
    }

    async fn get(&self, kind: &Kind, key: &Key, _live: bool) -> Result<Option<Arc<Object>>, Failure> {
        Ok(self.objects.get(&(kind.clone(), key.clone())).cloned())
    }

    async fn list(&self, kind: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let of_kind = self.objects.iter().filter(|((its_kind, _), _)| its_kind == kind);
        Ok(of_kind.map(|(_, object)| object).filter(|object| query.matches(object)).cloned().collect())
    }

    async fn fetch(&self, request: Request) -> Result<Result<Response, String>, Failure> {
        self.endpoints
            .lock()
            .answer(request)
            .ok_or_else(|| Failure::read_failed("no reply matches the request"))
    }

    async fn ask(&self, question: &ApiQuestion) -> Result<serde_json::Value, Failure> {
        self.answers
            .lock()
            .answer(question)
            .ok_or_else(|| Failure::read_failed("no answer matches the question"))
    }
}

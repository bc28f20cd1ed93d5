//! The host's side of the WIT interface `direct`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{MAX_REQUEST_BYTES, Snapshot, argument};
use crate::direct::{ApiReply, ApiRequest, DirectEvent, DirectWrite, placeholder};
use crate::failure::Failure;
use crate::object::{Key, Kind, Resource};
use crate::plan::Event;
use crate::{names, text};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Regarding {
    api_version: String,
    kind: String,
    #[serde(default)]
    namespace: String,
    name: String,
    #[serde(default)]
    uid: String,
}

impl Regarding {
    fn place(&self) -> (Kind, Key) {
        (Kind::new(&self.api_version, &self.kind), Key::new(Some(&self.namespace), &self.name))
    }
}

impl Snapshot {
    fn check_direct(&self, function: &str) -> Result<(), Failure> {
        match self.reads.config.reads_directly() {
            true => Ok(()),
            false => Err(Failure::invalid_read(format!(
                "cannot use {function}: set \"mode\" to \"direct\" for the controller in its manifest"
            ))),
        }
    }

    /// How a kind is served, or none if it is not.
    pub async fn describe_kind(&mut self, kind: &str) -> Result<Option<String>, Failure> {
        self.check_direct("describe-kind")?;
        let kind: Kind = argument("describe-kind", kind)?;
        kind.check().map_err(|cause| Failure::invalid_read(format!("describe-kind: {cause}")))?;
        self.charge(0)?;
        let resource = self.reads.inputs.discover(&kind).await?;
        Ok(resource.map(|it| json!({"plural": it.plural, "namespaced": it.namespaced}).to_string()))
    }

    /// Refuses a request that reaches outside the granted namespaces, or whose path would be malformed.
    fn check_scope(&self, request: &ApiRequest, resource: &Resource) -> Result<(), String> {
        let (config, key) = (&self.reads.config, request.key());
        if !request.name.is_empty() && !names::is_object_name(&request.name) {
            return Err("that cannot name an object".into());
        }
        match key.namespace() {
            Some(_) if !resource.namespaced => Err("its kind is cluster-scoped, so give no namespace".into()),
            Some(namespace) if !names::is_dns_label(namespace) => Err("that cannot name a namespace".into()),
            None if resource.namespaced && config.namespaces.is_some() => {
                Err("the plugin is confined by spec.namespaces, so give a namespace".into())
            }
            _ if !config.grants(&resource.kind, &key) => {
                Err("the plugin is not granted that namespace: add it to spec.namespaces".into())
            }
            _ => Ok(()),
        }
    }

    /// Sends one request to the API server. The call's later reads see what it has written.
    pub async fn request(&mut self, request: &str, body: &str) -> Result<ApiReply, Failure> {
        self.check_direct("request")?;
        let (mut request, reads): (ApiRequest, _) = (argument("request", request)?, self.reads.clone());
        if body.len() > MAX_REQUEST_BYTES {
            let limit = MAX_REQUEST_BYTES >> 20;
            return Err(Failure::limit(format!(
                "cannot {request}: its body is past the limit of {limit} MiB"
            )));
        }
        // The parser's message could quote a Secret.
        let parsed = if body.is_empty() { Ok(Value::Null) } else { serde_json::from_str(body) };
        request.body =
            parsed.map_err(|_| Failure::invalid_read(format!("cannot {request}: its body is not JSON")))?;
        let (kind, what) = (request.kind(), request.to_string());
        let refuse = |cause: String| Failure::invalid_read(format!("cannot {what}: {cause}"));
        if !request.is_read() && reads.config.admission.is_some() {
            return Err(refuse("a webhook can only read".into()));
        }
        let access =
            reads.declared(&kind, if request.is_read() { "reads" } else { "writes" }).map_err(refuse)?;
        request.check(&access, &reads.config.controller.questions).map_err(refuse)?;
        let Some(resource) = reads.inputs.discover(&kind).await? else {
            let why = format!("the kind {} does not exist: install its CRD", kind.as_entry());
            return self.charge(0).map(|()| ApiReply::refusal(404, "NotFound", &why));
        };
        self.check_scope(&request, &resource).map_err(refuse)?;
        if !request.is_read() && !request.deletes() {
            request.options.entry("fieldManager".into()).or_insert_with(|| reads.config.manager.clone());
        }

        let reply = reads.inputs.request(&resource, &request).await?;
        for write in DirectWrite::all(&resource, &request, &reply, |key| reads.last_seen(&kind, key)) {
            reads.note_direct_write(write);
        }
        // A plugin that tries again after a conflict must find the newer object.
        if reply.status == 409 && !request.key().name.is_empty() {
            let read = ApiRequest::get(kind.clone(), &request.key());
            if let Some(newer) = reads.inputs.request(&resource, &read).await?.objects(&read).pop() {
                reads.note_newer(newer);
            }
        }
        self.charge(body.len().max(reply.body.len())).map(|()| reply)
    }

    /// Asks for a Kubernetes Event, which is recorded after the call however that ends.
    pub fn record_event(&mut self, regarding: &str, event: &str) -> Result<(), Failure> {
        self.check_direct("record-event")?;
        let (regarding, event): (Regarding, Event) =
            (argument("record-event", regarding)?, argument("record-event", event)?);
        let (kind, key) = regarding.place();
        let refuse = |cause: String| {
            let key = text::shorten(&key.to_string(), 320).into_owned();
            Failure::invalid_read(format!("cannot record an event about {key}: {cause}"))
        };
        kind.check().map_err(refuse)?;
        if !self.reads.config.grants(&kind, &key) || !key.namespace().is_none_or(names::is_dns_label) {
            return Err(refuse("the plugin is not granted that namespace: add it to spec.namespaces".into()));
        }
        let short = |text: &str, bytes| text::shorten(&text::printable(text), bytes).into_owned();
        let event =
            Event { reason: short(&event.reason, 128), message: short(&event.message, 4096), ..event };
        self.reads.note_event(DirectEvent { object: placeholder(&kind, &key, &regarding.uid), event });
        self.charge(0)
    }

    /// Remembers the `values` of an object that the call has listed, under one index.
    pub fn note_index(&mut self, reference: &str, index: &str, values: &str) -> Result<(), Failure> {
        self.check_direct("note-index")?;
        let values: Vec<String> = argument("note-index", values)?;
        let (kind, key) = argument::<Regarding>("note-index", reference)?.place();
        if let Some(object) = self.reads.last_seen(&kind, &key) {
            self.reads.inputs.note_index(index, &object, &values);
        }
        Ok(())
    }
}

//! One watch request, read as events. A stream that goes silent counts as broken.

use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tholepin_model::object::{Embedded, Kind, Object};

use super::lines::Lines;
use crate::client::{Call, Cluster, path};
use crate::error::{Error, chain};
use crate::read::Collection;

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// The server sends a bookmark about once a minute.
const SILENCE: Duration = Duration::from_secs(75);

pub(super) enum Event {
    Stored(Object),
    Deleted(Object),
    /// Nothing changed up to this resource version.
    Bookmark(String),
}

#[derive(Deserialize)]
struct Line<'a, T> {
    r#type: &'a str,
    object: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    resource_version: String,
}

#[derive(Deserialize)]
struct Bookmark {
    metadata: Position,
}

pub(super) struct Stream<'a> {
    cluster: &'a Cluster,
    kind: &'a Kind,
    body: Body,
    lines: Lines,
    /// It was given up, not closed by the server.
    pub went_silent: bool,
}

impl<'a> Stream<'a> {
    /// Watches for what happened after the resource version `position`.
    pub async fn open(
        cluster: &'a Cluster,
        collection: Collection<'a>,
        position: &str,
    ) -> Result<Self, Error> {
        let (selector, seconds) = (collection.selector.to_string(), rand::random_range(300..600).to_string());
        let mut call = Call::new(Method::GET, path(collection.resource, collection.namespace, &[]));
        call.query = vec![
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", position),
            ("timeoutSeconds", &seconds),
            ("labelSelector", &selector),
        ];
        call.query.retain(|(_, value)| !value.is_empty());
        if collection.metadata_only {
            call.accept = METADATA;
        }
        let body = cluster.open(call).await?;
        Ok(Stream {
            cluster,
            kind: &collection.resource.kind,
            body,
            lines: Lines::default(),
            went_silent: false,
        })
    }

    /// The next event, or none when the watch is over and can be resumed.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        loop {
            if let Some(line) = self.lines.pop() {
                return self.event(&line).map(Some);
            }
            match tokio::time::timeout(SILENCE, self.body.frame()).await {
                Ok(None) => return Ok(None),
                Err(_) => {
                    self.went_silent = true;
                    return Ok(None);
                }
                Ok(Some(Err(error))) => return Err(self.cluster.unanswered(chain(&error))),
                Ok(Some(Ok(frame))) => self.lines.push(frame.data_ref().map_or(&[], |data| data)),
            }
        }
    }

    fn event(&self, line: &[u8]) -> Result<Event, Error> {
        let Line::<Embedded> { r#type, object } = self.cluster.decode(line)?;
        match r#type {
            "ADDED" | "MODIFIED" => self.cluster.object(self.kind, object).map(Event::Stored),
            "DELETED" => self.cluster.object(self.kind, object).map(Event::Deleted),
            "BOOKMARK" => {
                let bookmark: Line<Bookmark> = self.cluster.decode(line)?;
                Ok(Event::Bookmark(bookmark.object.metadata.resource_version))
            }
            _ => {
                let status: Line<&RawValue> = self.cluster.decode(line)?;
                Err(Error::refused(None, None, status.object.get().as_bytes()))
            }
        }
    }
}

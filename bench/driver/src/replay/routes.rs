//! Answers one request. What it cannot answer as a real server would, it refuses and notes, so that no
//! figure rests on a made-up answer.

use std::borrow::Cow;
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures::StreamExt;
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::apply::{self, Refusal};
use super::status::failure;
use super::store::{DEFINITIONS, Store};
use super::{discovery, watch};

type Body = UnsyncBoxBody<Bytes, Infallible>;
type Query<'a> = HashMap<Cow<'a, str>, Cow<'a, str>>;

fn respond(status: StatusCode, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
        .headers_mut()
        .insert("audit-id", HeaderValue::from_static("00000000-0000-4000-8000-000000000000"));
    response
}

fn whole(status: StatusCode, text: impl Into<Bytes>) -> Response<Body> {
    respond(status, Full::new(text.into()).boxed_unsync())
}

fn refuse(status: StatusCode, reason: &str, message: &str) -> Response<Body> {
    whole(status, failure(status.as_u16(), reason, message).to_string())
}

fn not_found() -> Response<Body> {
    refuse(StatusCode::NOT_FOUND, "NotFound", "the server could not find the requested resource")
}

/// What a path names.
struct Target<'a> {
    place: usize,
    namespace: &'a str,
    /// Empty for the collection.
    name: &'a str,
    subresource: &'a str,
}

impl<'a> Target<'a> {
    fn of(store: &Store, path: &'a str) -> Option<Target<'a>> {
        let (rest, slashes) =
            path.strip_prefix("/apis/").map(|rest| (rest, 1)).or(path.strip_prefix("/api/").zip(Some(0)))?;
        let (api_version, rest) = rest.split_at(rest.match_indices('/').nth(slashes)?.0);
        let (namespace, rest) =
            rest.strip_prefix("/namespaces/").map_or(Some(("", &rest[1..])), |rest| rest.split_once('/'))?;
        let mut parts = rest.split('/');
        let place = store.place(api_version, parts.next()?)?;
        Some(Target {
            place,
            namespace,
            name: parts.next().unwrap_or(""),
            subresource: parts.next().unwrap_or(""),
        })
    }

    fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

pub fn answer(store: &Arc<Mutex<Store>>, request: &Parts, body: &[u8]) -> Response<Body> {
    route(store, request, body).unwrap_or_else(|| {
        let what = format!("{} {}", request.method, request.uri);
        let response = refuse(StatusCode::BAD_REQUEST, "BadRequest", &format!("{what} is not replayed"));
        store.lock().traffic.unserved.get_or_insert(what);
        response
    })
}

fn route(shared: &Arc<Mutex<Store>>, request: &Parts, body: &[u8]) -> Option<Response<Body>> {
    let mut query: Query = form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes()).collect();
    query.retain(|_, value| !value.is_empty());
    if ["labelSelector", "fieldSelector", "dryRun"].iter().any(|name| query.contains_key(*name)) {
        return None;
    }
    let (mut store, is_get) = (shared.lock(), request.method == Method::GET);
    let Some(target) = Target::of(&store, request.uri.path()) else {
        let document = discovery::document(&store, request.uri.path());
        return is_get
            .then(|| document.map_or_else(not_found, |found| whole(StatusCode::OK, found.to_string())));
    };
    if !is_get {
        let is_apply = request.headers.get(header::CONTENT_TYPE)? == "application/apply-patch+yaml";
        return write(&mut store, &target, query.get("fieldManager")?, body, is_apply);
    }
    if !target.name.is_empty() {
        let object = store.collections[target.place].get(&target.key());
        return Some(object.map_or_else(not_found, |object| whole(StatusCode::OK, object.to_string())));
    }
    if !target.namespace.is_empty() {
        return None;
    }
    if !query.contains_key("watch") {
        return list(&mut store, target.place, &query).map(|page| whole(StatusCode::OK, page));
    }
    drop(store);
    let streams_list = query.get("sendInitialEvents").is_some_and(|value| value == "true");
    let from = if streams_list { None } else { Some(query.get("resourceVersion")?.parse().ok()?) };
    let frames = watch::stream(shared, target.place, from).map(|chunk| Ok(Frame::data(chunk)));
    Some(respond(StatusCode::OK, StreamBody::new(frames).boxed_unsync()))
}

fn list(store: &mut Store, place: usize, query: &Query) -> Option<Vec<u8>> {
    let collection = &store.collections[place];
    // A real server answers a list at any version from its cache, in one piece.
    let from_cache = query.get("resourceVersion").is_some_and(|version| version == "0");
    let limit =
        query.get("limit").and_then(|limit| limit.parse().ok()).filter(|&limit| limit > 0 && !from_cache);
    let latest = format!("{}:", store.version);
    let (version, after) = query.get("continue").map_or(&*latest, |token| token).split_once(':')?;
    let mut rest = collection.after(after);
    let items: Vec<_> = rest.by_ref().take(limit.unwrap_or(usize::MAX)).collect();
    let mut metadata = json!({"resourceVersion": version});
    let last = rest.next().and(items.last());
    if let Some((key, _)) = last {
        metadata["continue"] = format!("{version}:{key}").into();
    }
    let (kind, api_version) = (&collection.kind, &collection.api_version);
    let mut page =
        format!(r#"{{"kind":"{kind}List","apiVersion":"{api_version}","metadata":{metadata},"items":["#)
            .into_bytes();
    page.reserve(items.iter().map(|(_, object)| object.len() + 1).sum::<usize>() + 3);
    for (index, (_, object)) in items.iter().enumerate() {
        page.extend((index > 0).then_some(b','));
        page.extend_from_slice(object);
    }
    page.extend_from_slice(b"]}\n");
    store.traffic.lists += usize::from(last.is_none());
    Some(page)
}

fn write(
    store: &mut Store,
    target: &Target,
    manager: &str,
    body: &[u8],
    is_apply: bool,
) -> Option<Response<Body>> {
    let mut body: Value = serde_json::from_slice(body).ok().filter(|_| is_apply)?;
    if !target.namespace.is_empty() {
        body.as_object_mut()?.entry("metadata").or_insert(Value::Null)["namespace"] = target.namespace.into();
    }
    let current = store.collections[target.place].get(&target.key());
    let applied = match target.subresource {
        "" => apply::object(current.as_ref(), body, manager, store.version),
        "status" => apply::status(current.as_ref(), body, manager),
        _ => return None,
    };
    let is_definition = store.collections[target.place].plural == DEFINITIONS.1;
    store.traffic.writes += usize::from(!is_definition);
    let object = match applied {
        Ok(object) => object,
        Err(Refusal::Missing) => return Some(not_found()),
        Err(Refusal::Conflict) => {
            return Some(refuse(StatusCode::CONFLICT, "Conflict", "the object has been modified"));
        }
    };
    let traffic = &mut store.traffic;
    match &current {
        Some(current) if *current == object => return Some(whole(StatusCode::OK, object.to_string())),
        _ if is_definition => store.define(&object),
        None => (traffic.created, traffic.last_progress) = (traffic.created + 1, Some(Instant::now())),
        Some(current) if current.get("status").is_none() && object.get("status").is_some() => {
            (traffic.first_statuses, traffic.last_progress) =
                (traffic.first_statuses + 1, Some(Instant::now()));
        }
        Some(_) => {}
    }
    let (stored, mut text) = (store.put(target.place, object), Vec::new());
    store.collections[target.place].write_whole(&stored, &mut text);
    Some(whole(if current.is_some() { StatusCode::OK } else { StatusCode::CREATED }, text))
}

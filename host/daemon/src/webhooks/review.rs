//! Reads an AdmissionReview or a ConversionReview, has the plugin answer it, and writes the response.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tholepin_model::failure::{Failure, PLUGIN_CRASHED};
use tholepin_model::manifest::Subresource;
use tholepin_model::object::{Kind, Object};
use tholepin_model::text;
use tholepin_model::webhook::{Convertible, Denial, Judgement, Operation, Request, User};
use tholepin_runtime::plugin::{LoadedPlugin, PreparedPlugin};
use tholepin_runtime::webhook::request::{self, Review};

use super::routes::{Handler, Route};

const ADMISSION: (&str, &str) = ("admission.k8s.io/v1", "AdmissionReview");
const CONVERSION: (&str, &str) = ("apiextensions.k8s.io/v1", "ConversionReview");
/// Work on a body of more than this is moved off the threads that other requests need.
pub(super) const LARGE_BODY: usize = 256 << 10;

/// Why a request gets no review: an HTTP status, and a line of text.
pub(super) type Refusal = (StatusCode, String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming<T> {
    api_version: String,
    kind: String,
    request: T,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outgoing<T> {
    api_version: &'static str,
    kind: &'static str,
    response: T,
}

#[derive(Deserialize)]
struct GroupVersionKind {
    #[serde(default)]
    group: String,
    version: String,
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionRequest<'a> {
    uid: String,
    kind: GroupVersionKind,
    operation: Operation,
    sub_resource: Option<Subresource>,
    #[serde(default)]
    user_info: User,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    old_object: Option<&'a RawValue>,
    dry_run: Option<bool>,
}

#[derive(Deserialize)]
struct ConversionRequest<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    to: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConversionResponse<'a> {
    uid: &'a str,
    result: Value,
    converted_objects: Vec<&'a RawValue>,
}

fn offload<T>(is_large: bool, work: impl FnOnce() -> T) -> T {
    if is_large { tokio::task::block_in_place(work) } else { work() }
}

/// The parser's own message may quote the body, which may be a Secret.
fn malformed((api_version, kind): (&str, &str), error: Option<serde_json::Error>) -> Refusal {
    let place = error.map(|error| format!(" (line {}, column {})", error.line(), error.column()));
    (StatusCode::BAD_REQUEST, format!("the body is no {kind} of {api_version}{}", place.unwrap_or_default()))
}

fn read<'a, T: Deserialize<'a>>(body: &'a [u8], expected: (&str, &str)) -> Result<T, Refusal> {
    match serde_json::from_slice::<Incoming<T>>(body) {
        Ok(review) if (&*review.api_version, &*review.kind) == expected => Ok(review.request),
        other => Err(malformed(expected, other.err())),
    }
}

fn write((api_version, kind): (&'static str, &'static str), response: impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Outgoing { api_version, kind, response }).expect("a response's names are strings")
}

/// The body of the response to `body`, which was sent to `path`.
pub(super) async fn answer(route: &Route, path: &str, body: &[u8]) -> Result<Vec<u8>, Refusal> {
    let note = |plugin: &LoadedPlugin, failure: &Failure| {
        route.metrics.panics.inc_by((failure.reason == PLUGIN_CRASHED).into());
        plugin.telemetry.note_webhook_failure(path, failure);
    };
    match &route.handler {
        Handler::Admit(prepared, entry) => {
            let (uid, review) =
                offload(body.len() > LARGE_BODY, || admission_review(prepared, *entry, body))?;
            let judgement = request::judge(prepared, *entry, &review).await.map_err(|failure| {
                note(&prepared.plugin, &failure);
                (StatusCode::INTERNAL_SERVER_ERROR, format!("{}: {failure}", failure.reason))
            })?;
            route.metrics.denials.inc_by((!judgement.denials.is_empty()).into());
            Ok(write(ADMISSION, admission_response(&uid, &review.object, &judgement)))
        }
        Handler::Convert(plugin) => {
            let is_large = body.len() > LARGE_BODY;
            let (uid, to, objects) = offload(is_large, || conversion_review(body))?;
            let can = |plugin: &&Arc<LoadedPlugin>| {
                plugin
                    .converter
                    .as_ref()
                    .is_some_and(|it| objects.iter().all(|object| it.leads(object.kind(), &to)))
            };
            let earlier = route.earlier.as_ref().map(|(earlier, _)| earlier);
            let plugin = earlier.filter(|earlier| !can(&plugin) && can(earlier)).unwrap_or(plugin);
            let converter = plugin.converter.as_ref().ok_or((StatusCode::NOT_FOUND, String::new()))?;
            let converted =
                converter.convert(objects, &to, &|call| plugin.telemetry.note_outcome(call)).await;
            let result = match &converted {
                Ok(_) => json!({"status": "Success"}),
                Err(failure) => {
                    note(plugin, failure);
                    json!({"status": "Failure", "message": text::printable(&failure.message)})
                }
            };
            let converted_objects = converted.iter().flatten().map(Convertible::raw).collect();
            Ok(offload(is_large, || {
                write(CONVERSION, ConversionResponse { uid: &uid, result, converted_objects })
            }))
        }
    }
}

fn conversion_review(body: &[u8]) -> Result<(String, String, Vec<Convertible>), Refusal> {
    let ConversionRequest { uid, to, objects } = read(body, CONVERSION)?;
    let objects: Result<_, _> = objects.iter().map(|object| Convertible::parse(object.get())).collect();
    Ok((uid, to, objects.map_err(|_| malformed(CONVERSION, None))?))
}

fn admission_review(
    prepared: &PreparedPlugin,
    entry: usize,
    body: &[u8],
) -> Result<(String, Review), Refusal> {
    let (asked, kind): (AdmissionRequest, &Kind) =
        (read(body, ADMISSION)?, prepared.plugin.admitters[entry].config.kind());
    if (&*asked.kind.group, &*asked.kind.version, &asked.kind.kind)
        != (kind.group(), kind.version(), &kind.kind)
    {
        return Err((StatusCode::BAD_REQUEST, format!("this webhook judges only {}", kind.as_entry())));
    }
    let parse = |object: Option<&RawValue>| {
        let parsed = object.and_then(|object| Object::parse_unnamed(kind, object.get()).ok());
        parsed.map(Arc::new).ok_or_else(|| malformed(ADMISSION, None))
    };
    let (object, previous) = match asked.operation {
        Operation::Create => (parse(asked.object)?, None),
        Operation::Update => (parse(asked.object)?, Some(parse(asked.old_object)?)),
        Operation::Delete => (parse(asked.old_object)?, None),
    };
    let request = Request {
        operation: asked.operation,
        dry_run: asked.dry_run.unwrap_or_default(),
        user: asked.user_info,
        subresource: asked.sub_resource,
    };
    Ok((asked.uid, Review { request, object, previous }))
}

/// The status of a denial. If each names a field, it is what the API server's own validation would give.
fn denial_status(object: &Object, judgement: &Judgement) -> Value {
    if judgement.denials.iter().any(|denial| denial.field.is_none()) {
        return json!({"code": 403, "reason": "Forbidden", "message": judgement.refusal()});
    }
    let (kind, name) = (object.kind(), &object.key().name);
    let cause = |Denial { field, message }: &Denial| json!({"reason": "FieldValueInvalid", "field": field, "message": message});
    json!({
        "code": 422,
        "reason": "Invalid",
        "message": format!("{} {name:?} is invalid: {}", kind.with_group(), judgement.refusal()),
        "details": {
            "group": kind.group(), "kind": kind.kind, "name": name,
            "causes": judgement.denials.iter().map(cause).collect::<Value>(),
        },
    })
}

fn admission_response(uid: &str, object: &Object, judgement: &Judgement) -> Value {
    let mut response = json!({"uid": uid, "allowed": judgement.denials.is_empty()});
    if !judgement.denials.is_empty() {
        response["status"] = denial_status(object, judgement);
    }
    if !judgement.warnings.is_empty() {
        response["warnings"] = json!(judgement.warnings);
    }
    if !judgement.patch.is_empty() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(json!(judgement.patch).to_string()).into();
    }
    response
}

//! Converts a recorded call into a recording. Nothing leaves the recorder any other way, so all masking of
//! secrets happens here.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tholepin_model::object::{Kind, Object};
use tholepin_model::secrets::Mask;
use tholepin_model::spec::{API_VERSION, Spec};
use tholepin_model::webhook::Judgement;

use super::call::RecordedCall;
use super::format::{Admitted, ApiExchange, Exchange, Kept, Read, Recording, Served};
use super::{format, tape};

/// Response headers that can carry credentials.
const CREDENTIAL_HEADERS: [&str; 4] = ["set-cookie", "authorization", "x-subject-token", "x-auth-token"];

/// A mask that notes whether it has changed anything.
struct Masking {
    mask: Mask,
    changed: std::cell::Cell<bool>,
}

impl Masking {
    fn value(&self, mut value: Value) -> Value {
        let plain = value.clone();
        self.mask.value(&mut value);
        self.changed.set(self.changed.get() || value != plain);
        value
    }

    /// `data` with every text in it masked. None if that leaves nothing of its type.
    fn any<T: Serialize + DeserializeOwned>(&self, data: &T) -> Option<T> {
        serde_json::from_value(self.value(serde_json::to_value(data).ok()?)).ok()
    }

    fn text(&self, text: &str) -> String {
        self.value(text.into()).as_str().unwrap_or_default().to_owned()
    }

    fn object(&self, object: &Arc<Object>) -> Kept {
        let plain = || RawValue::from_string(object.json().to_owned());
        let json = match object.value() {
            Ok(tree) => match self.value(tree.clone()) {
                masked if masked == tree => plain(),
                masked => to_raw_value(&masked),
            },
            Err(_) if self.mask.is_empty() => plain(),
            // Too deep to search.
            Err(_) => RawValue::from_string(self.text(&object.metadata_json())),
        };
        Kept { object: json.unwrap_or_default(), managed_fields: object.managed_fields() }
    }

    /// A search for a Secret's values passes over short ones, so no value of a patch to a Secret is kept.
    fn judgement(&self, judgement: &Judgement, kind: &Kind) -> Option<Judgement> {
        let mut judgement = self.any(judgement)?;
        let values = judgement.patch.iter_mut().filter_map(|operation| operation.get_mut("value"));
        for value in values.filter(|_| kind.is_core("Secret")) {
            *value = "[masked]".into();
            self.changed.set(true);
        }
        Some(judgement)
    }

    fn api_exchange(
        &self,
        tape::ApiExchange { request, body, reply }: &tape::ApiExchange,
    ) -> Option<ApiExchange> {
        let mut request = request.clone();
        request.body = serde_json::from_str(body).unwrap_or_default();
        let (status, text) = reply.as_ref().map_or((0, "null"), |reply| (reply.status, &reply.body));
        let mut answer: Value = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        // The mask knows a Secret by its kind, which the items of a list lack.
        let items = answer.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
        items.for_each(|item| json_patch::merge(item, &serde_json::json!(request.kind())));
        let failure = reply.as_ref().err().and_then(|failure| self.any(failure));
        Some(ApiExchange { request: self.any(&request)?, status, reply: self.value(answer), failure })
    }

    fn exchange(&self, tape::Exchange { request, reply, stripped, .. }: &tape::Exchange) -> Exchange {
        let mut exchange = Exchange {
            endpoint: request.endpoint.clone(),
            method: request.method.clone(),
            path: self.text(&request.path),
            query: self.any(&request.query).unwrap_or_default(),
            ..Exchange::default()
        };
        match reply {
            Err(failure) => exchange.failure = self.any(failure),
            Ok(Err(error)) => exchange.error = Some(self.text(error)),
            Ok(Ok(response)) => {
                exchange.status = Some(response.status);
                exchange.headers = self.any(&response.headers).unwrap_or_default();
                for (_, value) in exchange
                    .headers
                    .iter_mut()
                    .filter(|(name, _)| CREDENTIAL_HEADERS.contains(&name.as_str()))
                {
                    *value = "[masked]".into();
                    self.changed.set(true);
                }
                let text = String::from_utf8_lossy(&response.body);
                match self.text(&text) {
                    _ if *stripped => {}
                    masked if masked == text && text.as_bytes() != response.body => {
                        exchange.body_base64 = Some(BASE64_STANDARD.encode(&response.body));
                    }
                    masked => exchange.body = Some(masked),
                }
            }
        }
        exchange
    }
}

pub(super) fn recording(entry: &RecordedCall) -> Recording {
    let RecordedCall { id, config, subject, taped, secrets, .. } = entry;
    let mask = Masking { mask: secrets.mask(), changed: false.into() };
    let read = |read: &tape::Read| Read {
        of: read.kind.clone(),
        question: mask.any(&read.question).unwrap_or_else(|| format::Question::List(Default::default())),
        objects: read.answer.iter().flatten().map(|object| mask.object(object)).collect(),
        failure: read.answer.as_ref().err().and_then(|failure| mask.any(failure)),
    };
    let spec = Spec {
        config: serde_json::from_str(&config.plugin_config).ok().map(|config| mask.value(config)),
        namespaces: config.namespaces.as_ref().map(|granted| granted.iter().cloned().collect()),
        kinds: config.allowed_kinds.as_deref().map(<[_]>::to_vec),
        limits: entry.limits,
        take_over: config.take_over.clone(),
        ..Spec::default()
    };
    // With the seed, anyone could make the call's random bytes again, and so a password.
    let may_hold_password =
        secrets.are_written() || taped.lost || taped.exchanges.iter().any(|exchange| exchange.sent_body);
    let mut recording = Recording {
        api_version: API_VERSION.into(),
        kind: format::KIND.into(),
        id: *id,
        plugin: config.plugin.clone(),
        digest: entry.digest.clone(),
        spec,
        time: jiff::Timestamp::from_millisecond(subject.now_ms as i64).unwrap_or_default(),
        seed: Some(entry.seed.clone()).filter(|_| !may_hold_password),
        causes: entry.causes.clone(),
        of: config.kind().clone(),
        state: subject.state,
        subject: mask.object(&subject.object),
        previous: subject.previous.as_ref().map(|object| mask.object(object)),
        last_failure: subject.last_failure.as_ref().and_then(|failure| mask.any(failure)),
        failed_writes: mask.any(&subject.failed_writes).unwrap_or_default(),
        unsettled: subject.unsettled.clone(),
        // Each fingerprint is a hash of a write, so it could be used to test guesses at a Secret's value.
        answers: subject
            .noop_fingerprints
            .iter()
            .filter(|_| !secrets.were_read() && !secrets.are_written())
            .map(|answer| format!("{answer:x}"))
            .collect(),
        kinds: taped
            .kinds
            .iter()
            .map(|(kind, answer)| Served {
                of: kind.clone(),
                resource: answer.as_ref().ok().and_then(|resource| resource.as_deref().cloned()),
                failure: answer.as_ref().err().cloned(),
            })
            .collect(),
        reads: taped.reads.iter().map(read).collect(),
        requests: taped.exchanges.iter().map(|exchange| mask.exchange(exchange)).collect(),
        questions: taped.questions.iter().filter_map(|asked| mask.any(asked)).collect(),
        api_requests: taped.api_exchanges.iter().filter_map(|exchange| mask.api_exchange(exchange)).collect(),
        log: entry.log.iter().map(|line| (line.level, mask.text(&line.text))).collect(),
        actions: entry
            .actions
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok())
            .map(|actions| mask.value(actions)),
        refusal: entry.refusal.as_ref().and_then(|failure| mask.any(failure)),
        writes: entry.writes.iter().map(|write| mask.text(write)).collect(),
        failure: entry.failure.as_ref().and_then(|failure| mask.any(failure)),
        conflict: entry.conflict,
        admission: entry.admission.as_ref().map(|admitted| Admitted {
            judgement: admitted
                .judgement
                .as_ref()
                .and_then(|judgement| mask.judgement(judgement, config.kind())),
            ..admitted.clone()
        }),
        gaps: Vec::new(),
        module: None,
    };
    let gaps = [
        (taped.lost, "its reads were too large to keep (--recorder-size)"),
        (mask.changed.get(), "secret values are masked"),
        (taped.lacks_logs, "pods' logs were not kept (--record-http-bodies)"),
        (
            may_hold_password && !taped.lost,
            "the seed was dropped, because the call wrote a Secret or sent a body",
        ),
        (
            taped.exchanges.iter().any(|exchange| exchange.stripped),
            "HTTP replies' bodies were not kept (--record-http-bodies)",
        ),
    ];
    recording.gaps = gaps.into_iter().filter(|(lacks, _)| *lacks).map(|(_, gap)| gap.to_owned()).collect();
    recording
}

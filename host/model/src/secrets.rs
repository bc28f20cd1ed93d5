//! Masks the secret values that a call has seen in everything that is shown or saved from it.
//!
//! Each value is replaced by a placeholder, and its base64 by the placeholder's base64. A masked Secret is
//! therefore still a valid Secret, and a plugin that copies one gives the same masked plan when it is
//! replayed.

use std::borrow::Cow;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::Value;

use crate::direct::request::{ApiReply, ApiRequest};
use crate::object::Object;
use crate::plan::Action;

/// A shorter value is masked in its Secret, and not searched for elsewhere: it would match anything.
const SHORTEST_SOUGHT: usize = 4;
/// The same for one line or word of a longer value.
const SHORTEST_PART: usize = 12;
/// It holds a whole earlier state of the object, with values that may be known nowhere else.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn is_secret(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

/// The values under `data` and `stringData`, decoded.
fn values_in(secret: &Value) -> impl Iterator<Item = Vec<u8>> {
    let texts = |map: &'static str| {
        secret[map].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str())
    };
    texts("data").map(decoded).chain(texts("stringData").map(|text| text.as_bytes().to_vec()))
}

/// The same for a whole Secret or any patch of one.
fn values_in_patch(patch: &Value) -> Vec<Vec<u8>> {
    match patch.as_array() {
        Some(operations) => {
            operations.iter().flat_map(|it| values_in(&as_merge_patch(it)).collect::<Vec<_>>()).collect()
        }
        None => values_in(patch).collect(),
    }
}

fn decoded(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.as_bytes().to_vec())
}

#[derive(Default)]
struct Met {
    objects: Vec<Arc<Object>>,
    values: Vec<Vec<u8>>,
    written: bool,
}

/// The secrets that one call has met. Noting one is cheap; the work is in [`Secrets::mask`].
#[derive(Default)]
pub struct Secrets(Mutex<Met>);

impl Secrets {
    /// Notes `object`, if it is a Secret.
    pub fn note_object(&self, object: &Arc<Object>) {
        if object.json().starts_with(r#"{"apiVersion":"v1","kind":"Secret","#) {
            self.0.lock().objects.push(object.clone());
        }
    }

    /// Notes those of `objects` that are Secrets.
    pub fn note_objects<'a>(&self, objects: impl IntoIterator<Item = &'a Arc<Object>>) {
        objects.into_iter().for_each(|object| self.note_object(object));
    }

    /// Masks each of `texts` in place.
    pub fn hide_in<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        let mask = std::cell::LazyCell::new(|| self.mask());
        for text in texts {
            if let Cow::Owned(masked) = mask.text(text) {
                *text = masked;
            }
        }
    }

    /// Notes a credential.
    pub fn note_value(&self, value: &str) {
        self.0.lock().values.push(value.into());
    }

    /// Notes the token in the API server's answer to a question, if it has one.
    pub fn note_answer(&self, answer: &Value) {
        answer["token"].as_str().inspect(|token| self.note_value(token));
    }

    /// Notes what a plan puts into Secrets.
    pub fn note_actions(&self, actions: &[Action]) {
        for action in actions {
            let values: Vec<Vec<u8>> = match action {
                Action::Child { object, .. }
                | Action::Create { object, .. }
                | Action::Apply { object, .. }
                    if is_secret(object.value()) =>
                {
                    values_in(object.value()).collect()
                }
                Action::Patch { target, patch, .. } if target.to_kind().is_core("Secret") => {
                    values_in_patch(patch)
                }
                _ => continue,
            };
            let mut met = self.0.lock();
            met.written = true;
            met.values.extend(values);
        }
    }

    /// Notes what a request in direct mode puts into a Secret, or gives as a token to review.
    pub fn note_request(&self, request: &ApiRequest) {
        request.body["spec"]["token"].as_str().inspect(|token| self.note_value(token));
        if request.kind().is_core("Secret") && !request.is_read() && !request.deletes() {
            let mut met = self.0.lock();
            met.written = true;
            met.values.extend(values_in_patch(&request.body));
        }
    }

    /// Notes the Secrets or the token in the reply to `request`.
    pub fn note_reply(&self, request: &ApiRequest, reply: &ApiReply) {
        if request.kind().is_core("Secret") {
            self.note_objects(&reply.objects(request));
        } else if request.subresource == "token" {
            self.note_answer(&serde_json::from_str::<Value>(&reply.body).unwrap_or_default()["status"]);
        }
    }

    /// Notes a Secret as a mutating webhook has left it.
    pub fn note_written(&self, secret: &Value) {
        let mut met = self.0.lock();
        met.written = true;
        met.values.extend(values_in(secret));
    }

    /// The bytes of the Secrets that the call has read, and of the other values that it has met.
    pub fn sizes(&self) -> (usize, usize) {
        let met = self.0.lock();
        (met.objects.iter().map(|object| object.size()).sum(), met.values.iter().map(Vec::len).sum())
    }

    /// Whether the plan writes to a Secret.
    pub fn are_written(&self) -> bool {
        self.0.lock().written
    }

    /// Whether the call was shown a Secret.
    pub fn were_read(&self) -> bool {
        !self.0.lock().objects.is_empty()
    }

    /// A mask for all the secrets noted so far.
    pub fn mask(&self) -> Mask {
        let met = self.0.lock();
        let trees: Vec<Value> = met.objects.iter().filter_map(|object| object.value().ok()).collect();
        let mut mask = Mask::default();
        for value in trees.iter().flat_map(values_in).chain(met.values.iter().cloned()) {
            mask.add(value);
        }

        mask
    }
}

/// What one operation of a JSON patch puts where, in the shape of the object.
fn as_merge_patch(operation: &Value) -> Value {
    // A Secret's values are two levels down, so a third shows that this is none, however many follow.
    let path = operation["path"].as_str().unwrap_or_default().split('/').skip(1).take(3).collect::<Vec<_>>();
    path.into_iter().rev().fold(operation["value"].clone(), |inner, name| serde_json::json!({name: inner}))
}

fn is_stand_in(text: &str) -> bool {
    text.strip_prefix("[masked-")
        .and_then(|rest| rest.strip_suffix(']'))
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

/// Replaces secrets by their stand-ins. The default one knows none, and masks only Secrets' own values.
#[derive(Default)]
pub struct Mask {
    stand_ins: std::collections::HashMap<Vec<u8>, String>,
    /// Each spelling of a value, and what takes its place.
    sought: Vec<(String, String)>,
}

impl Mask {
    fn add(&mut self, value: Vec<u8>) {
        if value.is_empty() || self.stand_ins.contains_key(&value) {
            return;
        }
        let stand_in = format!("[masked-{}]", self.stand_ins.len() + 1);
        if value.len() >= SHORTEST_SOUGHT {
            self.sought.push((BASE64_STANDARD.encode(&value), BASE64_STANDARD.encode(&stand_in)));
            let text = String::from_utf8_lossy(&value);
            let quoted = Value::from(&*text).to_string();
            let whole = [&*text, text.trim(), &quoted[1..quoted.len() - 1]]
                .into_iter()
                .filter(|s| s.len() >= SHORTEST_SOUGHT);
            let parts = text.split_whitespace().filter(|part| part.len() >= SHORTEST_PART);
            let spellings: std::collections::BTreeSet<&str> = whole.chain(parts).collect();
            self.sought.extend(spellings.into_iter().map(|spelling| (spelling.to_owned(), stand_in.clone())));
        }
        self.stand_ins.insert(value, stand_in);
    }

    /// Whether it hides nothing.
    pub fn is_empty(&self) -> bool {
        self.stand_ins.is_empty()
    }

    /// `text`, with no secret in it.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // The searcher takes many times the memory of its patterns, so it gets only those that occur.
        let (secrets, stand_ins): (Vec<_>, Vec<_>) = self
            .sought
            .iter()
            .filter(|(secret, _)| text.contains(secret))
            .map(|(secret, stand_in)| (secret, stand_in))
            .unzip();
        if secrets.is_empty() {
            return Cow::Borrowed(text);
        }
        // In one pass, so that no stand-in is itself taken for a secret.
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(secrets);
        Cow::Owned(
            searcher
                .map_or_else(|_| "[masked]".to_owned(), |searcher| searcher.replace_all(text, &stand_ins)),
        )
    }

    fn stand_in<'a>(&'a self, value: &'a [u8]) -> &'a str {
        // An empty value tells nothing, and a stand-in that a replay has copied is masked already.
        let shown = str::from_utf8(value).ok().filter(|text| text.is_empty() || is_stand_in(text));
        self.stand_ins.get(value).map(String::as_str).or(shown).unwrap_or("[masked]")
    }

    /// Takes a Secret's own values out of it, and gives them masked, whether they are known or not.
    fn take_values(&self, secret: &mut Value) -> Vec<(&'static str, Value)> {
        if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
            annotations.remove(LAST_APPLIED);
        }
        let take = |name: &'static str| {
            let mut map = secret.get_mut(name)?.take();
            for value in map
                .as_object_mut()
                .into_iter()
                .flat_map(|map| map.values_mut())
                .filter(|value| !value.is_null())
            {
                let text = value.as_str().unwrap_or("?");
                *value = match name {
                    "data" => BASE64_STANDARD.encode(self.stand_in(&decoded(text))).into(),
                    _ => self.stand_in(text.as_bytes()).into(),
                };
            }
            Some((name, map))
        };
        ["data", "stringData"].into_iter().filter_map(take).collect()
    }

    /// Masks every text in `value`, and the values of every Secret in it or patched by it.
    pub fn value(&self, value: &mut Value) {
        let mut own = if is_secret(value) { self.take_values(value) } else { Vec::new() };
        if is_secret(value)
            && let Some(mut patch) = value.get_mut("patch").map(Value::take)
        {
            for operation in patch.as_array_mut().into_iter().flatten() {
                if values_in(&as_merge_patch(operation)).next().is_some() {
                    operation["value"] = "[masked]".into();
                }
            }
            let values = self.take_values(&mut patch);
            self.value(&mut patch);
            values.into_iter().for_each(|(name, map)| patch[name] = map);
            own.push(("patch", patch));
        }
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.text(text) {
                    *text = masked;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(members) => {
                let others = members.iter_mut().filter(|(name, _)| *name != "apiVersion" && *name != "kind");
                others.for_each(|(_, member)| self.value(member));
                members.extend(own.into_iter().map(|(name, map)| (name.to_owned(), map)));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Plan;

    fn secret() -> Value {
        let metadata = json!({"name": "s", "annotations": {LAST_APPLIED: "an older password"}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"long": "aHVudGVyMgo=", "short": "eA=="}})
    }

    fn mask() -> Mask {
        let secrets = Secrets::default();
        secrets.note_object(&Arc::new(Object::from_value(&secret()).unwrap()));
        secrets.note_value("Bearer abcdefghijklmnop");
        secrets.mask()
    }

    #[test]
    fn each_spelling_of_a_value_is_masked_in_text() {
        let masked = mask().text(r#"x hunter2, "hunter2\n", aHVudGVyMgo= and abcdefghijklmnop"#).into_owned();
        assert_eq!(masked, r#"x [masked-1], "[masked-1]", W21hc2tlZC0xXQ== and [masked-3]"#);
    }

    #[test]
    fn a_secret_stays_a_secret_with_no_value_of_its_own() {
        let mut masked = secret();
        mask().value(&mut masked);
        assert_eq!(values_in(&masked).collect::<Vec<_>>(), [b"[masked-1]", b"[masked-2]"]);
        assert_eq!(masked["metadata"]["annotations"], json!({}));
    }

    #[test]
    fn what_any_action_puts_into_a_secret_is_masked() {
        let target = r#"{"apiVersion": "v1", "kind": "Secret", "name": "s"}"#;
        let mut plan = Plan::default();
        plan.child(r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "zzz"}}"#, "{}").unwrap();
        plan.patch(target, r#"{"stringData": {"a": "zzz-merged"}}"#, "{}").unwrap();
        plan.patch(
            target,
            r#"[{"op": "add", "path": "/stringData/a", "value": "zzz-added"}]"#,
            r#"{"patchType": "json"}"#,
        )
        .unwrap();
        let secrets = Secrets::default();
        secrets.note_actions(plan.actions());

        let mut shown = json!([plan.actions(), "logged zzz-merged and zzz-added"]);
        secrets.mask().value(&mut shown);

        assert!(secrets.are_written() && !shown.to_string().contains("zzz"), "{shown}");
    }

    #[test]
    fn a_patch_with_an_endless_path_is_looked_at_without_recursion() {
        let operation = json!({"op": "add", "path": "/data".repeat(500_000), "value": "a"});
        assert_eq!(values_in(&as_merge_patch(&operation)).count(), 0);
    }
}

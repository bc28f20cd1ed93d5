//! The bodies that the API server would send to a webhook, and what their answers must say.

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::sides::GROUP;

fn uid(number: usize) -> String {
    format!("00000000-0000-4000-8000-{number:012}")
}

/// The AdmissionReview of a create of a CronJob at v1.
pub fn admission(number: usize, object: &Value) -> String {
    let kind = json!({"group": GROUP, "version": "v1", "kind": "CronJob"});
    let resource = json!({"group": GROUP, "version": "v1", "resource": "cronjobs"});
    let request = json!({
        "uid": uid(number),
        "kind": kind, "resource": resource, "requestKind": kind, "requestResource": resource,
        "name": object["metadata"]["name"], "namespace": "default",
        "operation": "CREATE",
        "userInfo": {"username": "admin", "uid": "admin", "groups": ["system:masters", "system:authenticated"]},
        "object": object, "oldObject": null,
        "dryRun": false,
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
}

/// The `response` of an answer that allows the request.
pub fn allowed(answer: &str) -> Result<Value> {
    let response = serde_json::from_str::<Value>(answer)?["response"].take();
    ensure!(response["allowed"] == true, "a valid CronJob was refused: {answer}");
    Ok(response)
}

/// Fails unless the answer allows the request, with a patch that sets the default concurrency policy.
pub fn check_defaulted(answer: &str) -> Result<()> {
    let response = allowed(answer)?;
    let patch = response["patch"].as_str().with_context(|| format!("the answer has no patch: {answer}"))?;
    let patch: Vec<Value> = serde_json::from_slice(&STANDARD.decode(patch)?)?;
    let sets_default = |step: &Value| step["path"] == "/spec/concurrencyPolicy" && step["value"] == "Allow";
    ensure!(patch.iter().any(sets_default), "the patch sets no concurrency policy: {}", json!(patch));
    Ok(())
}

/// The ConversionReview of a list of objects to v2.
pub fn conversion(objects: &Value) -> String {
    let request = json!({"uid": uid(0), "desiredAPIVersion": format!("{GROUP}/v2"), "objects": objects});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request})
        .to_string()
}

/// The objects in the answer to a ConversionReview.
pub fn converted(answer: &str) -> Result<Value> {
    let mut response = serde_json::from_str::<Value>(answer)?["response"].take();
    ensure!(response["result"]["status"] == "Success", "the conversion failed: {}", response["result"]);
    Ok(response["convertedObjects"].take())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_counts_only_if_it_allows_and_sets_the_default() {
        let answer = |allowed: bool, path: &str| {
            let patch = STANDARD.encode(json!([{"op": "add", "path": path, "value": "Allow"}]).to_string());
            json!({"response": {"allowed": allowed, "patch": patch}}).to_string()
        };

        check_defaulted(&answer(true, "/spec/concurrencyPolicy")).unwrap();
        assert!(check_defaulted(&answer(false, "/spec/concurrencyPolicy")).is_err());
        assert!(check_defaulted(&answer(true, "/spec/other")).is_err());
        assert!(check_defaulted(r#"{"response": {"allowed": true}}"#).is_err());
    }
}

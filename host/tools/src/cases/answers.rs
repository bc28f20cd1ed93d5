//! A case's API server, as far as it answers questions.

use serde_json::{Value, json};
use tholepin_model::question::ApiQuestion;

use super::format::Answer;

/// Each question, in the form of [`ApiQuestion`], with its answer.
#[derive(Default)]
pub(super) struct Answers {
    given: Vec<(Value, Value)>,
    /// What to tell the author about a question that no answer matched.
    pub unanswered: Option<String>,
}

/// Whether `asked` has every field of `given`.
fn fits(given: &Value, asked: &Value) -> bool {
    match given.as_object() {
        Some(fields) => asked.is_object() && fields.iter().all(|(name, field)| fits(field, &asked[name])),
        None => given == asked,
    }
}

impl Answers {
    pub fn new(answers: &[Answer]) -> Result<Answers, String> {
        let entry = |(index, Answer { token, access_review, pod_log, answer }): (usize, &Answer)| {
            let (question, is_fit, shape) = match (token, access_review, pod_log) {
                (Some(token), None, None) => (
                    json!({"token": token}),
                    answer.is_null()
                        || (answer["token"].is_string() && answer["expirationTimestamp"].is_string()),
                    "`token` and `expirationTimestamp`, or be null",
                ),
                (None, Some(review), None) => {
                    (json!({"accessReview": review}), answer["allowed"].is_boolean(), "`allowed`")
                }
                (None, None, Some(log)) => {
                    (json!({"podLog": log}), answer.is_null() || answer.is_string(), "a text, or be null")
                }
                _ => {
                    return Err(format!(
                        "answers[{index}]: give one of `token`, `accessReview` and `podLog`"
                    ));
                }
            };
            if is_fit {
                Ok((question, answer.clone()))
            } else {
                Err(format!("answers[{index}]: its `answer` must have {shape}"))
            }
        };
        Ok(Answers {
            given: answers.iter().enumerate().map(entry).collect::<Result<_, _>>()?,
            unanswered: None,
        })
    }

    /// The first answer that matches. A case serves a kind at all versions or at none.
    pub fn answer(&mut self, question: &ApiQuestion) -> Option<Value> {
        if matches!(question, ApiQuestion::PreferredVersion(_)) {
            return Some(Value::Null);
        }
        let asked = json!(question);
        let found =
            self.given.iter().find(|(given, _)| fits(given, &asked)).map(|(_, answer)| answer.clone());
        if found.is_none() {
            self.unanswered =
                Some(format!("no answer matches a question: add {asked} to `answers`, with its `answer`"));
        }
        found
    }
}

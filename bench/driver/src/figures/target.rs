//! An upper bound on a ratio or a figure.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Met,
    Missed,
    NotJudged,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// What `value` is, such as "PSS over that of controller-runtime".
    pub claim: String,
    pub value: Option<f64>,
    pub at_most: f64,
    pub verdict: Verdict,
}

impl Target {
    pub(super) fn new(claim: String, value: Option<f64>, at_most: f64) -> Self {
        let value = value.filter(|value| value.is_finite());
        let verdict = match value {
            Some(value) if value <= at_most => Verdict::Met,
            Some(_) => Verdict::Missed,
            None => Verdict::NotJudged,
        };
        Self { claim, value, at_most, verdict }
    }
}

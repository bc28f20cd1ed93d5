//! The metrics that a plugin declares, and the samples that its plans give for them.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::text;

/// The most metrics of one plugin.
pub const MAX_METRICS: usize = 64;
const MAX_LABELS: usize = 10;
const MAX_BUCKETS: usize = 32;
const MAX_NAME_BYTES: usize = 128;
const MAX_HELP_BYTES: usize = 1024;
const MAX_LABEL_VALUE_BYTES: usize = 256;
/// The label that the host adds to each series.
pub const PLUGIN_LABEL: &str = "plugin";
/// The host's metrics start with one of these, and so do those that Prometheus adds to a scrape.
const HOST_PREFIXES: [&str; 7] = [
    "tholepin_",
    "controller_runtime_",
    "workqueue_",
    "rest_client_",
    "leader_election_",
    "process_",
    "scrape_",
];
const DEFAULT_BUCKETS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// One of Prometheus' metric types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MetricType {
    /// It only grows.
    Counter,
    /// Objects set its value.
    Gauge,
    /// It counts observations in buckets.
    Histogram,
}

/// An entry of the manifest's `metrics`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// Its name at `/metrics`.
    pub name: String,
    /// Its type.
    #[serde(rename = "type")]
    pub of_type: MetricType,
    /// What it measures.
    #[serde(default)]
    pub help: String,
    /// The names of its labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    buckets: Vec<f64>,
}

/// What a plan counts, sets or observes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// The metric's name.
    pub name: String,
    /// A value for each of its labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// A finite number.
    pub value: f64,
}

fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && !name.starts_with("__")
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl Metric {
    /// The upper bounds of a histogram's buckets.
    pub fn buckets(&self) -> &[f64] {
        match self.of_type {
            MetricType::Histogram if self.buckets.is_empty() => &DEFAULT_BUCKETS,
            _ => &self.buckets,
        }
    }

    /// The name of its family, which for a counter has no `_total`.
    pub fn family(&self) -> &str {
        self.name.strip_suffix("_total").filter(|_| self.of_type == MetricType::Counter).unwrap_or(&self.name)
    }

    /// Every name that OpenMetrics reserves for it.
    fn names(&self) -> impl Iterator<Item = String> {
        let suffixes: &[&str] = match self.of_type {
            MetricType::Counter => &["", "_total", "_created"],
            MetricType::Gauge => &[""],
            MetricType::Histogram => &["", "_bucket", "_sum", "_count", "_created"],
        };
        suffixes.iter().map(|suffix| format!("{}{suffix}", self.family()))
    }

    /// Whether one scrape could not hold both. Plugins may share a metric of one name and type.
    pub fn clashes_with(&self, other: &Metric) -> bool {
        (&self.name, self.of_type) != (&other.name, other.of_type)
            && self.names().any(|name| other.names().any(|taken| taken == name))
    }

    fn check(&self) -> Result<(), String> {
        const SPELLING: &str =
            "letters, digits and '_', with no digit or '__' first, and at most 128 of them";
        if !is_name(&self.name) || !is_name(self.family()) {
            return Err(format!("its name must be {SPELLING}"));
        }
        if let Some(prefix) = HOST_PREFIXES.iter().find(|prefix| self.name.starts_with(**prefix)) {
            return Err(format!(
                "names that start with {prefix} are the host's: start it with the plugin's name"
            ));
        }
        let (is_histogram, mut seen) = (self.of_type == MetricType::Histogram, HashSet::new());
        for label in &self.labels {
            let shown = text::shorten(label, MAX_NAME_BYTES);
            match label.as_str() {
                _ if !is_name(label) => return Err(format!("its label {shown:?} must be {SPELLING}")),
                _ if label == PLUGIN_LABEL || (label == "le" && is_histogram) => {
                    return Err(format!("the host sets the label {label}: rename it"));
                }
                _ if !seen.insert(label) => return Err(format!("it has the label {label} twice")),
                _ => {}
            }
        }
        let rules = [
            (
                self.of_type != MetricType::Counter || self.name.ends_with("_total"),
                "a counter's name must end in _total".into(),
            ),
            (self.labels.len() <= MAX_LABELS, format!("it has more than the limit of {MAX_LABELS} labels")),
            (
                self.help.len() <= MAX_HELP_BYTES,
                format!("its help is past the limit of {MAX_HELP_BYTES} bytes"),
            ),
            (is_histogram || self.buckets.is_empty(), "only a histogram has buckets".into()),
            (
                self.buckets.len() <= MAX_BUCKETS,
                format!("it has more than the limit of {MAX_BUCKETS} buckets"),
            ),
            (
                self.buckets.is_sorted_by(|a, b| a < b),
                "each bucket must be greater than the one before".into(),
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule))
    }
}

/// Refuses, by name, a metric that would make `/metrics` invalid.
pub(crate) fn check_all(metrics: &[Metric]) -> Result<(), String> {
    if metrics.len() > MAX_METRICS {
        return Err(format!("it declares more than the limit of {MAX_METRICS} metrics"));
    }
    for (index, metric) in metrics.iter().enumerate() {
        let name = text::shorten(&metric.name, MAX_NAME_BYTES);
        metric.check().map_err(|cause| format!("the metric {name:?}: {cause}"))?;
        if let Some(other) =
            metrics[..index].iter().find(|other| other.name == name || other.clashes_with(metric))
        {
            return Err(format!("the metric {name:?} clashes with the metric {:?}: rename one", other.name));
        }
    }
    Ok(())
}

impl Sample {
    /// Refuses a sample that fits no metric of this type among `declared`.
    pub(crate) fn check(&self, of_type: MetricType, declared: &[Metric]) -> Result<(), String> {
        let name = text::shorten(&self.name, MAX_NAME_BYTES);
        let Some(metric) =
            declared.iter().find(|metric| metric.name == self.name && metric.of_type == of_type)
        else {
            let of_type = format!("{of_type:?}").to_lowercase();
            return Err(format!("add the {of_type} {name:?} to \"metrics\" in its manifest"));
        };
        if metric.labels.len() != self.labels.len()
            || !metric.labels.iter().all(|label| self.labels.contains_key(label))
        {
            return Err(format!("the metric {name} needs exactly the labels [{}]", metric.labels.join(", ")));
        }
        if let Some((label, _)) = self.labels.iter().find(|(_, value)| value.len() > MAX_LABEL_VALUE_BYTES) {
            return Err(format!(
                "the label {label} of the metric {name} is past the limit of {MAX_LABEL_VALUE_BYTES} bytes"
            ));
        }
        if of_type == MetricType::Counter && self.value < 0.0 {
            return Err(format!("the counter {name} cannot go down: use a gauge"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refusal(metrics: Value) -> String {
        check_all(&serde_json::from_value::<Vec<Metric>>(metrics).unwrap()).err().unwrap_or_default()
    }

    #[test]
    fn a_metric_that_would_spoil_a_scrape_is_refused_by_name() {
        for (metric, cause) in [
            (json!({"name": "a-b", "type": "gauge"}), "its name must be"),
            (json!({"name": "1a", "type": "gauge"}), "its name must be"),
            (json!({"name": "_total", "type": "counter"}), "its name must be"),
            (json!({"name": "workqueue_depth", "type": "gauge"}), "are the host's"),
            (json!({"name": "runs", "type": "counter"}), "must end in _total"),
            (json!({"name": "a", "type": "gauge", "labels": ["plugin"]}), "the host sets"),
            (json!({"name": "a", "type": "histogram", "labels": ["le"]}), "the host sets"),
            (json!({"name": "a", "type": "gauge", "labels": ["x", "x"]}), "twice"),
            (json!({"name": "a", "type": "histogram", "buckets": [1, 1]}), "greater than"),
        ] {
            let refusal = refusal(json!([metric]));
            assert!(refusal.contains(&metric["name"].to_string()) && refusal.contains(cause), "{refusal}");
        }
    }

    #[test]
    fn metrics_clash_only_if_their_series_would() {
        let pair = |a: &str, a_type: &str, b: &str| {
            refusal(json!([{"name": a, "type": a_type}, {"name": b, "type": "gauge"}])).contains("clashes")
        };
        assert!(
            pair("a_total", "counter", "a") && pair("a", "histogram", "a_count") && pair("a", "gauge", "a")
        );
        assert!(!pair("a", "gauge", "a_count"));
    }
}

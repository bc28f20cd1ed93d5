//! The declaration of a plugin's own Prometheus metrics.

use serde_json::Value;

use crate::action::Options;

/// A metric for [`Plugin::metric`](crate::Plugin::metric). The host adds the label `plugin`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Metric(pub(crate) Options);

impl Metric {
    /// A counter, for [`Plan::count`](crate::Plan::count). Its name ends in `_total`.
    pub fn counter(name: &str, help: &str) -> Self {
        Self::new("counter", name, help)
    }

    /// A gauge, for [`Plan::set_gauge`](crate::Plan::set_gauge).
    pub fn gauge(name: &str, help: &str) -> Self {
        Self::new("gauge", name, help)
    }

    /// A histogram, for [`Plan::observe`](crate::Plan::observe).
    pub fn histogram(name: &str, help: &str) -> Self {
        Self::new("histogram", name, help)
    }

    fn new(r#type: &str, name: &str, help: &str) -> Self {
        Self(Options::new()).with("type", r#type.into()).with("name", name.into()).with("help", help.into())
    }

    /// The names of its labels. Each use of the metric gives all of them.
    pub fn labels(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.with("labels", names.into_iter().map(Into::<String>::into).collect())
    }

    /// The upper bounds of a histogram's buckets. The default is Prometheus' own.
    pub fn buckets(self, bounds: impl IntoIterator<Item: Into<f64>>) -> Self {
        self.with("buckets", bounds.into_iter().map(Into::<f64>::into).collect())
    }

    fn with(mut self, field: &str, value: Value) -> Self {
        self.0.insert(field.into(), value);
        self
    }
}

//! The series of the metrics that one plugin declares. They outlive a reload that keeps their declaration.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tholepin_model::metric::{Metric, MetricType, Sample};

/// The most series of one plugin. Each line of a histogram counts.
const MAX_SERIES: usize = 10_000;
/// The most gauge values that all of its objects have together.
const MAX_GAUGE_VALUES: usize = 200_000;

/// The values of a series' labels, in the order of their declaration.
pub type LabelValues = Arc<[String]>;

/// The value of one series.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// A counter's or a gauge's value, or the sum of a histogram's observations.
    pub value: f64,
    /// For a histogram, the observations in each bucket alone, and last those above all buckets.
    pub counts: Vec<u64>,
}

/// The value of each series of one metric.
pub type Readings = Vec<(LabelValues, Reading)>;

#[derive(Default)]
struct Series {
    reading: Reading,
    /// For a gauge, each object's value, by the id of its [`Gauges`].
    shares: HashMap<u64, f64>,
}

struct Family {
    metric: Arc<Metric>,
    series: BTreeMap<LabelValues, Series>,
}

/// How many lines one series of `metric` has.
fn lines(metric: &Metric) -> usize {
    if metric.of_type == MetricType::Histogram { metric.buckets().len() + 3 } else { 1 }
}

#[derive(Default)]
struct State {
    families: Vec<Family>,
    gauge_values: usize,
    last_id: u64,
    /// The metrics of which a sample has been dropped.
    overflowed: BTreeSet<String>,
}

impl State {
    fn lines(&self) -> usize {
        self.families.iter().map(|family| family.series.len() * lines(&family.metric)).sum()
    }

    fn withdraw(&mut self, id: u64, set: &[(Arc<Metric>, LabelValues)]) {
        for (metric, labels) in set {
            let Some(family) = self.families.iter_mut().find(|family| family.metric.name == metric.name)
            else {
                continue;
            };
            let Some(series) = family.series.get_mut(labels) else { continue };
            if series.shares.remove(&id).is_some() {
                self.gauge_values -= 1;
                if series.shares.is_empty() {
                    family.series.remove(labels);
                }
            }
        }
    }
}

/// One plugin's own metrics.
#[derive(Default)]
pub struct OwnMetrics(Arc<Mutex<State>>);

/// The gauge values of one object. Dropping it withdraws them.
pub struct Gauges {
    state: Weak<Mutex<State>>,
    id: u64,
    set: Vec<(Arc<Metric>, LabelValues)>,
}

impl Drop for Gauges {
    fn drop(&mut self) {
        if let Some(state) = self.state.upgrade().filter(|_| !self.set.is_empty()) {
            state.lock().withdraw(self.id, &self.set);
        }
    }
}

/// What to tell about a metric of which a sample was dropped.
fn overflow_warning(name: &str) -> String {
    format!(
        "the metric {name} gets no new series, since the plugin has reached the limit of {MAX_SERIES} series or {MAX_GAUGE_VALUES} gauge values: use labels with fewer values"
    )
}

impl OwnMetrics {
    /// Makes these the plugin's metrics. One whose type, labels or buckets have changed starts afresh.
    pub fn declare(&self, metrics: &[Metric]) {
        let state = &mut *self.0.lock();
        let mut old = std::mem::take(&mut state.families);
        for metric in metrics {
            let shape = |it: &Metric| (it.name.clone(), it.of_type, it.labels.clone(), it.buckets().to_vec());
            let known = old.iter_mut().find(|family| shape(&family.metric) == shape(metric));
            let series = known.map(|family| std::mem::take(&mut family.series)).unwrap_or_default();
            state.families.push(Family { metric: Arc::new(metric.clone()), series });
        }
        state.gauge_values = state
            .families
            .iter()
            .flat_map(|family| family.series.values())
            .map(|series| series.shares.len())
            .sum();
        state.overflowed.clear();
    }

    /// Applies the samples of one object's plan, and replaces its `gauges`. Gives a warning for each metric
    /// of which a sample was dropped, and whether that is the first time.
    pub fn record(&self, samples: &[Sample], gauges: &mut Option<Box<Gauges>>) -> Vec<(String, bool)> {
        if samples.is_empty() && gauges.is_none() {
            return Vec::new();
        }
        let (state, mut set, mut dropped) = (&mut *self.0.lock(), Vec::new(), BTreeSet::new());
        if let Some(mut old) = gauges.take() {
            state.withdraw(old.id, &std::mem::take(&mut old.set));
        }
        state.last_id += 1;
        let (id, mut room) = (state.last_id, MAX_SERIES.saturating_sub(state.lines()));
        for Sample { name, labels, value } in samples {
            // A reconcile of the version before a reload may end after it, with other declarations.
            let Some(Family { metric, series }) =
                state.families.iter_mut().find(|family| family.metric.name == *name)
            else {
                continue;
            };
            let Some(labels) =
                metric.labels.iter().map(|label| labels.get(label).cloned()).collect::<Option<LabelValues>>()
            else {
                continue;
            };
            let known = series.get_key_value(&labels).map(|(shared, _)| shared.clone());
            let needed = if known.is_some() { 0 } else { lines(metric) };
            if needed > room
                || (metric.of_type == MetricType::Gauge && state.gauge_values >= MAX_GAUGE_VALUES)
            {
                dropped.insert(name);
                continue;
            }
            room -= needed;
            let labels = known.unwrap_or(labels);
            let Series { reading, shares } = series.entry(labels.clone()).or_default();
            match metric.of_type {
                MetricType::Counter => reading.value += value.max(0.0),
                MetricType::Gauge if shares.insert(id, *value).is_some() => {}
                MetricType::Gauge => {
                    state.gauge_values += 1;
                    set.push((metric.clone(), labels));
                }
                MetricType::Histogram => {
                    reading.value += value;
                    reading.counts.resize(metric.buckets().len() + 1, 0);
                    reading.counts[metric.buckets().partition_point(|bound| bound < value)] += 1;
                }
            }
        }
        *gauges = (!set.is_empty()).then(|| Box::new(Gauges { state: Arc::downgrade(&self.0), id, set }));
        dropped
            .into_iter()
            .map(|name| (overflow_warning(name), state.overflowed.insert(name.clone())))
            .collect()
    }

    /// A warning for each metric of which a sample has been dropped since the plugin was loaded.
    pub fn warnings(&self) -> Vec<String> {
        self.0.lock().overflowed.iter().map(|name| overflow_warning(name)).collect()
    }

    /// The metrics that are declared.
    pub fn declared(&self) -> Vec<Arc<Metric>> {
        self.0.lock().families.iter().map(|family| family.metric.clone()).collect()
    }

    /// Each metric, with the value of each of its series.
    pub fn read(&self) -> Vec<(Arc<Metric>, Readings)> {
        let reading = |(labels, Series { reading, shares }): (&LabelValues, &Series)| {
            (
                labels.clone(),
                Reading {
                    value: shares.values().fold(reading.value, |sum, share| sum + share),
                    ..reading.clone()
                },
            )
        };
        self.0
            .lock()
            .families
            .iter()
            .map(|family| (family.metric.clone(), family.series.iter().map(reading).collect()))
            .collect()
    }
}

/// What the names of a plugin's own metrics start with. No plugin can declare a name with a colon, so a tenant
/// cannot take another's.
pub fn prefix(plugin: &str) -> String {
    let prefix = |(namespace, _): (&str, _)| format!("tenant:{}:", namespace.replace('-', "_"));
    tholepin_model::names::tenant_of(plugin).map(prefix).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn declaring(of_type: &str) -> OwnMetrics {
        let metrics = OwnMetrics::default();
        metrics.declare(&[
            serde_json::from_value(json!({"name": "m", "type": of_type, "labels": ["l"]})).unwrap()
        ]);
        metrics
    }

    fn sample(label: impl ToString, value: f64) -> Sample {
        Sample { name: "m".into(), labels: [("l".into(), label.to_string())].into(), value }
    }

    fn values(metrics: &OwnMetrics) -> Vec<(String, f64)> {
        metrics
            .read()
            .remove(0)
            .1
            .into_iter()
            .map(|(labels, reading)| (labels[0].clone(), reading.value))
            .collect()
    }

    #[test]
    fn objects_add_up_in_a_gauge_and_each_plan_replaces_its_objects_values() {
        let (metrics, mut first, mut second) = (declaring("gauge"), None, None);
        metrics.record(&[sample("a", 1.0), sample("b", 5.0)], &mut first);
        metrics.record(&[sample("a", 9.0), sample("a", 2.0)], &mut second);
        assert_eq!(values(&metrics), [("a".into(), 3.0), ("b".into(), 5.0)]);

        metrics.record(&[sample("a", 4.0)], &mut first);
        assert_eq!(values(&metrics), [("a".into(), 6.0)]);
        drop((first, second));
        assert_eq!(values(&metrics), []);
    }

    #[test]
    fn past_the_limit_old_series_go_on_and_new_ones_are_dropped() {
        let metrics = declaring("counter");
        assert_eq!(metrics.record(&Vec::from_iter((0..MAX_SERIES).map(|n| sample(n, 1.0))), &mut None), []);

        let warnings = metrics.record(&[sample("new", 1.0), sample(0, 1.0)], &mut None);

        assert_eq!(warnings, [(overflow_warning("m"), true)]);
        assert_eq!((values(&metrics).len(), values(&metrics).remove(0)), (MAX_SERIES, ("0".into(), 2.0)));
    }

    #[test]
    fn an_observation_on_a_bound_is_in_that_bucket() {
        let metrics = declaring("histogram");
        metrics.record(&[sample("a", 0.005), sample("a", 11.0)], &mut None);
        assert_eq!(metrics.read()[0].1[0].1.counts, [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]);
    }
}

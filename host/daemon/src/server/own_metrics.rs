//! The metrics that plugins declare, as a part of `/metrics`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType as Encoded;
use tholepin_model::metric::{Metric, MetricType, PLUGIN_LABEL};
use tholepin_runtime::metrics::PluginMetrics;
use tholepin_runtime::own_metrics::{Reading, prefix};

/// The encoder escapes label values, but writes a help text as it is.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace(char::is_control, "\u{fffd}")
}

type Series = (Vec<(String, String)>, Arc<Metric>, Reading);

/// Each metric once, with the series of every plugin that declares it.
fn families(plugins: &[(String, Arc<PluginMetrics>)]) -> BTreeMap<String, (Arc<Metric>, Vec<Series>)> {
    let mut families: BTreeMap<String, (Arc<Metric>, Vec<Series>)> = BTreeMap::new();
    for (plugin, metrics) in plugins {
        for (mut metric, series) in metrics.own.read().into_iter().filter(|(_, series)| !series.is_empty()) {
            Arc::make_mut(&mut metric).name.insert_str(0, &prefix(plugin));
            // Plugins that were loaded at the same moment may both have passed the check for this.
            if families.values().any(|(taken, _)| taken.clashes_with(&metric)) {
                continue;
            }
            let (_, all) =
                families.entry(metric.name.clone()).or_insert_with(|| (metric.clone(), Vec::new()));
            for (values, reading) in series {
                let own = metric.labels.iter().cloned().zip(values.iter().cloned());
                all.push((
                    own.chain([(PLUGIN_LABEL.to_owned(), plugin.clone())]).collect(),
                    metric.clone(),
                    reading,
                ));
            }
        }
    }
    families
}

pub(super) fn encode(
    plugins: &[(String, Arc<PluginMetrics>)],
    encoder: &mut DescriptorEncoder,
) -> fmt::Result {
    for (first, series) in families(plugins).into_values() {
        let of_type = match first.of_type {
            MetricType::Counter => Encoded::Counter,
            MetricType::Gauge => Encoded::Gauge,
            MetricType::Histogram => Encoded::Histogram,
        };
        let help = escaped(&first.help);
        let mut family = encoder.encode_descriptor(first.family(), &help, None, of_type)?;
        for (labels, metric, Reading { value, counts }) in series {
            let mut one = family.encode_family(&labels)?;
            match metric.of_type {
                MetricType::Counter => one.encode_counter::<NoLabelSet, _, f64>(&value, None)?,
                MetricType::Gauge => one.encode_gauge(&value)?,
                MetricType::Histogram => {
                    let bounds = metric.buckets().iter().copied().chain([f64::INFINITY]);
                    let buckets: Vec<_> = bounds.zip(counts.iter().copied()).collect();
                    one.encode_histogram::<NoLabelSet>(value, counts.iter().sum(), &buckets, None)?;
                }
            }
        }
    }
    Ok(())
}

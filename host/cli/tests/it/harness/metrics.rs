//! One scrape of a host's `/metrics`.

use super::wait::{eventually, not_yet};

/// The samples of one scrape, each as its series (name and labels) and its value.
#[derive(Debug)]
pub struct Metrics(Vec<(String, f64)>);

impl Metrics {
    pub fn parse(text: &str) -> Self {
        let samples = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
            let (series, value) = line.rsplit_once(' ').unwrap_or_else(|| panic!("not a sample: {line}"));
            (series.to_owned(), value.parse().unwrap_or_else(|_| panic!("not a sample: {line}")))
        });
        Self(samples.collect())
    }

    /// The values of the series of this name that have these labels, and maybe others.
    pub fn values(&self, name: &str, labels: &[(&str, &str)]) -> Vec<f64> {
        let fits = |series: &str| {
            let (own_name, own_labels) = series.split_once('{').unwrap_or((series, ""));
            let own_labels = format!(",{own_labels}");
            own_name == name
                && labels.iter().all(|(key, value)| own_labels.contains(&format!(",{key}=\"{value}\"")))
        };
        self.0.iter().filter(|(series, _)| fits(series)).map(|(_, value)| *value).collect()
    }

    /// The sum of [`Metrics::values`]. A series that does not exist fails the test, so that a misspelt
    /// or renamed one cannot pass for 0. A wait goes on instead, since a series appears only once its plugin runs.
    #[track_caller]
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let values = self.values(name, labels);
        if values.is_empty() {
            not_yet(format!("there is no series {name} with the labels {labels:?}"));
        }
        values.iter().sum()
    }
}

#[test]
fn wait_goes_on_until_a_series_appears() {
    let mut scrapes = ["", "calls_total 1\n"].into_iter();
    let calls = eventually("a call", || Some(Metrics::parse(scrapes.next()?).sum("calls_total", &[])));
    assert_eq!(calls, 1.0);
}

#[test]
#[should_panic(expected = "there is no series calls_totl")]
fn series_that_does_not_exist_is_not_zero() {
    Metrics::parse("calls_total 0\n").sum("calls_totl", &[]);
}

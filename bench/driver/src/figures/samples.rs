//! Samples, their medians and spreads, and the targets that they meet or miss.

use serde::Serialize;

use super::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Unit {
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "ms")]
    Milliseconds,
    #[serde(rename = "µs")]
    Microseconds,
    #[serde(rename = "MiB")]
    Mebibytes,
    #[serde(rename = "count")]
    Count,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Seconds => "s",
            Self::Milliseconds => "ms",
            Self::Microseconds => "µs",
            Self::Mebibytes => "MiB",
            Self::Count => "",
        }
    }
}

/// One measure of one side.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub side: String,
    pub measure: String,
    pub unit: Unit,
    pub median: f64,
    pub least: f64,
    pub most: f64,
    /// One for each round.
    pub samples: Vec<f64>,
}

/// All that one row found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Figures {
    pub row: &'static str,
    pub about: &'static str,
    /// The sizes that it ran at, and whatever else a reader of its figures must know.
    pub notes: Vec<String>,
    pub figures: Vec<Figure>,
    pub targets: Vec<Target>,
    /// Why it stopped early.
    pub failure: Option<String>,
    /// How long it took.
    pub seconds: f64,
}

impl Figures {
    pub fn new(row: &'static str, about: &'static str) -> Self {
        Self { row, about, ..Self::default() }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Adds one round's sample.
    pub fn record(&mut self, side: &str, measure: &str, unit: Unit, sample: f64) {
        let index = self.figures.iter().position(|figure| figure.side == side && figure.measure == measure);
        let mut samples = index.map(|index| self.figures[index].samples.clone()).unwrap_or_default();
        samples.push(sample);
        let figure = Figure {
            side: side.into(),
            measure: measure.into(),
            unit,
            median: quantile(&samples, 0.5),
            least: quantile(&samples, 0.0),
            most: quantile(&samples, 1.0),
            samples,
        };
        match index {
            Some(index) => self.figures[index] = figure,
            None => self.figures.push(figure),
        }
    }

    pub fn find(&self, side: &str, measure: &str) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.side == side && figure.measure == measure)
    }

    pub fn median(&self, side: &str, measure: &str) -> Option<f64> {
        self.find(side, measure).map(|figure| figure.median)
    }

    /// The median of `side` over the lowest median among those of `others` that were measured.
    pub fn ratio(&self, measure: &str, side: &str, others: &[&str]) -> Option<f64> {
        let best = others.iter().filter_map(|other| self.median(other, measure)).min_by(f64::total_cmp)?;
        Some(self.median(side, measure)? / best)
    }

    /// Judges `value`, a ratio or a median. With none, as when the peers did not run, it is not judged.
    pub fn target(&mut self, claim: impl Into<String>, value: Option<f64>, at_most: f64) {
        self.targets.push(Target::new(claim.into(), value, at_most));
    }
}

/// The value below which `share` of the samples lie, interpolated between the two nearest.
pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let rank = share * last as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

#[cfg(test)]
mod tests {
    use super::{super::target::Verdict, *};

    #[test]
    fn quantiles_interpolate_whatever_the_order() {
        assert_eq!([0.0, 0.5, 1.0].map(|share| quantile(&[4.0, 1.0, 3.0, 2.0], share)), [1.0, 2.5, 4.0]);
        assert_eq!(quantile(&[7.0], 0.99), 7.0);
    }

    #[test]
    fn a_target_is_judged_on_medians_against_the_best_side_that_ran() {
        let mut figures = Figures::new("row", "");
        for (side, sample) in [("ours", 3.0), ("ours", 90.0), ("ours", 2.0), ("slow", 9.0), ("fast", 2.0)] {
            figures.record(side, "time", Unit::Seconds, sample);
        }

        figures.target("all", figures.ratio("time", "ours", &["slow", "fast", "absent"]), 1.0);
        figures.target("one", figures.ratio("time", "ours", &["slow"]), 1.0);
        figures.target("none", figures.ratio("time", "ours", &["absent"]), 1.0);

        assert_eq!(figures.targets[0].value, Some(1.5));
        let verdicts: Vec<Verdict> = figures.targets.iter().map(|target| target.verdict).collect();
        assert_eq!(verdicts, [Verdict::Missed, Verdict::Met, Verdict::NotJudged]);
    }
}

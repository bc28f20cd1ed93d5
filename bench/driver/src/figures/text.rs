//! A row as a Markdown table: a line for each measure, and a column for each side.

use std::fmt::{self, Display, Formatter};

use super::{
    samples::{Figure, Figures, Unit},
    target::Verdict,
};

impl Display for Figures {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "## {}: {} (took {:.0} s)\n", self.row, self.about, self.seconds)?;
        for note in &self.notes {
            writeln!(out, "{note}")?;
        }
        let sides = distinct(self.figures.iter().map(|figure| figure.side.as_str()));
        let measures = distinct(self.figures.iter().map(|figure| figure.measure.as_str()));
        let shown = |side, measure| self.find(side, measure).map(cell).unwrap_or_default();
        if sides.len() > measures.len() {
            table(out, &sides, &measures, shown)?;
        } else if !sides.is_empty() {
            table(out, &measures, &sides, |measure, side| shown(side, measure))?;
        }
        for target in &self.targets {
            let verdict = match target.verdict {
                Verdict::Met => "met",
                Verdict::Missed => "MISSED",
                Verdict::NotJudged => "not judged",
            };
            let value = target.value.map(|value| format!("{}, ", number(value))).unwrap_or_default();
            writeln!(out, "- {verdict}: {}: {value}at most {}", target.claim, number(target.at_most))?;
        }
        self.failure.iter().try_for_each(|failure| writeln!(out, "FAILED: {failure}"))
    }
}

fn table<'a>(
    out: &mut Formatter<'_>,
    down: &[&'a str],
    across: &[&'a str],
    cell: impl Fn(&'a str, &'a str) -> String,
) -> fmt::Result {
    let head = [""].iter().chain(across).map(|&name| name.to_owned()).collect();
    let line = |&name: &&'a str| {
        [name.to_owned()].into_iter().chain(across.iter().map(|column| cell(name, column))).collect()
    };
    let mut lines: Vec<Vec<String>> = [head].into_iter().chain(down.iter().map(line)).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..=across.len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    writeln!(out)?;
    for line in lines {
        line.iter().zip(&widths).try_for_each(|(text, width)| write!(out, "| {text:width$} "))?;
        writeln!(out, "|")?;
    }
    writeln!(out)
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = Vec::new();
    for name in names {
        if !seen.contains(&name) {
            seen.push(name);
        }
    }
    seen
}

/// The median, then the least and the most if they differ.
fn cell(figure: &Figure) -> String {
    let unit = if figure.unit == Unit::Count { String::new() } else { format!(" {}", figure.unit.symbol()) };
    let (median, least, most) = (number(figure.median), number(figure.least), number(figure.most));
    if least == most { format!("{median}{unit}") } else { format!("{median}{unit} ({least} to {most})") }
}

/// Three significant digits, or the whole number.
pub fn number(value: f64) -> String {
    if value.fract() == 0.0 {
        return format!("{value:.0}");
    }
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_reads_as_a_table_with_spreads_and_verdicts() {
        let mut figures = Figures::new("row", "Some work");
        for sample in [1.234, 0.01234, 1234.5] {
            figures.record("ours", "time", Unit::Seconds, sample);
            figures.record("ours", "writes", Unit::Count, 2.0);
        }
        figures.target("writes", figures.median("ours", "writes"), 0.0);

        let expected = "## row: Some work (took 0 s)\n\n\n\
            |        | ours                    |\n\
            | ------ | ----------------------- |\n\
            | time   | 1.23 s (0.0123 to 1234) |\n\
            | writes | 2                       |\n\n\
            - MISSED: writes: 2, at most 0\n";
        assert_eq!(figures.to_string(), expected);
    }
}

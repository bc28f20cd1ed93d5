//! Draws saved results as one SVG: the density bars, and every target, met or missed. Its colours have
//! contrast on white and on black, so it needs no background and no style sheet.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tholepin_devkit::disk;

use crate::{figures::number, rows, sides::Side};

const WIDTH: f64 = 940.0;
const LINE: f64 = 20.0;
/// Where the marks begin and end. Labels are to the left, and values to the right.
const LEFT: f64 = 470.0;
const RIGHT: f64 = 750.0;
/// The targets' axis runs from a sixteenth of what is allowed to sixteen times that.
const DOUBLINGS: f64 = 4.0;

const INK: &str = "#767c85";
const OURS: &str = "#2f7fe0";
const MISSED: &str = "#d9560b";

#[derive(Deserialize)]
struct Saved {
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    row: String,
    figures: Vec<Figure>,
    targets: Vec<Target>,
    failure: Option<String>,
}

#[derive(Deserialize)]
struct Figure {
    side: String,
    measure: String,
    median: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    claim: String,
    value: Option<f64>,
    at_most: f64,
}

/// Draws the rows that are saved in `folder`, whichever runs they came from.
pub fn write(folder: &Path, file: &Path) -> Result<()> {
    let mut found = Vec::new();
    for path in
        rows::ALL.iter().map(|row| folder.join(format!("{}.json", row.name))).filter(|path| path.exists())
    {
        let saved: Saved = serde_json::from_str(&disk::read_text(&path)?)
            .with_context(|| format!("{} is damaged: measure that row again", path.display()))?;
        found.extend(saved.rows);
    }
    ensure!(!found.is_empty(), "there are no results in {}: measure some rows first", folder.display());
    disk::write(file, draw(&found)).map(drop)
}

#[derive(Default)]
struct Canvas {
    marks: Vec<String>,
    /// The middle of the current line.
    y: f64,
}

impl Canvas {
    fn text(&mut self, x: f64, attributes: &str, text: &str) {
        let text = text.replace('&', "&amp;").replace('<', "&lt;");
        self.marks.push(format!(r#"<text x="{x:.0}" y="{:.0}"{attributes}>{text}</text>"#, self.y + 4.0));
    }

    fn heading(&mut self, text: &str) {
        self.y += LINE * 1.2;
        self.text(0.0, r#" font-size="15" font-weight="bold""#, text);
        self.y += LINE * 0.3;
    }

    fn bar(&mut self, from: f64, to: f64, colour: &str) {
        let (x, width) = (from.min(to), (to - from).abs().max(2.0));
        self.marks.push(format!(
            r#"<rect x="{x:.1}" y="{:.0}" width="{width:.1}" height="12" fill="{colour}"/>"#,
            self.y - 6.0
        ));
    }

    fn rule(&mut self, x: f64, top: f64, opacity: f64) {
        self.marks.push(format!(
            r#"<path d="M{x:.1} {top:.0}V{:.0}" stroke="{INK}" opacity="{opacity}"/>"#,
            self.y + LINE / 2.0
        ));
    }
}

fn density(canvas: &mut Canvas, row: &Row) {
    let mut bars: Vec<&Figure> = row.figures.iter().filter(|figure| figure.measure == "PSS").collect();
    bars.sort_by(|a, b| a.median.total_cmp(&b.median));
    let Some(largest) = bars.last().map(|figure| figure.median) else { return };
    canvas.heading("Memory of the same controllers (PSS)");
    for figure in bars {
        let end = LEFT + (RIGHT - LEFT) * figure.median / largest;
        canvas.y += LINE;
        canvas.text(LEFT - 10.0, r#" text-anchor="end""#, &figure.side);
        canvas.bar(LEFT, end, if figure.side == Side::Tholepin.name() { OURS } else { INK });
        canvas.text(end + 8.0, "", &format!("{} MiB", number(figure.median)));
    }
    canvas.y += LINE / 2.0;
}

/// Where a value lies that is `share` of what its target allows.
fn position(share: f64) -> f64 {
    let doublings = share.max(f64::MIN_POSITIVE).log2().clamp(-DOUBLINGS, DOUBLINGS);
    LEFT + (RIGHT - LEFT) * (doublings + DOUBLINGS) / (2.0 * DOUBLINGS)
}

fn target(canvas: &mut Canvas, Target { claim, value, at_most }: &Target) {
    canvas.text(LEFT - 10.0, r#" text-anchor="end""#, claim);
    let Some(value) = *value else { return canvas.text(RIGHT + 10.0, "", "not measured") };
    let (is_met, against) = (value <= *at_most, format!("{}, at most {}", number(value), number(*at_most)));
    let share = if value == *at_most { 1.0 } else { value / at_most };
    canvas.bar(position(1.0), position(share), if is_met { OURS } else { MISSED });
    if is_met {
        canvas.text(RIGHT + 10.0, "", &against);
    } else {
        canvas.text(
            RIGHT + 10.0,
            &format!(r#" fill="{MISSED}" font-weight="bold""#),
            &format!("{against}: missed"),
        );
    }
}

fn targets(canvas: &mut Canvas, rows: &[Row]) {
    const TICKS: [(f64, &str); 5] =
        [(0.0625, "≤ 1/16"), (0.25, "1/4"), (1.0, "target"), (4.0, "4×"), (16.0, "≥ 16×")];
    canvas.heading("Each figure against its target: left of the line is better");
    canvas.y += LINE;
    TICKS.iter().for_each(|(share, label)| canvas.text(position(*share), r#" text-anchor="middle""#, label));
    let top = canvas.y + LINE / 2.0;
    for row in rows.iter().filter(|row| !row.targets.is_empty() || row.failure.is_some()) {
        canvas.y += LINE * 1.3;
        canvas.text(0.0, r#" font-weight="bold""#, &row.row);
        if row.failure.is_some() {
            canvas.text(RIGHT + 10.0, &format!(r#" fill="{MISSED}""#), "the row did not finish");
            continue;
        }
        canvas.y -= LINE;
        for each in &row.targets {
            canvas.y += LINE;
            target(canvas, each);
        }
    }
    TICKS
        .iter()
        .for_each(|&(share, _)| canvas.rule(position(share), top, if share == 1.0 { 1.0 } else { 0.25 }));
}

fn draw(rows: &[Row]) -> String {
    let mut canvas = Canvas::default();
    rows.iter().filter(|row| row.row == "density").for_each(|row| density(&mut canvas, row));
    targets(&mut canvas, rows);
    let (height, marks) = (canvas.y + LINE, canvas.marks.join("\n"));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0}" viewBox="0 0 {WIDTH} {height:.0}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}" role="img">
<title>Tholepin's benchmark results against their targets</title>
{marks}
</svg>
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figures::{Figures, Unit};

    #[test]
    fn a_saved_row_is_drawn_with_the_targets_that_it_misses() {
        let mut figures = Figures::new("density", "");
        figures.record("tholepin", "PSS", Unit::Mebibytes, 40.0);
        figures.target("a < b", Some(0.25), 1.0);
        figures.target("lost", Some(2.0), 0.5);
        figures.target("writes", Some(3.0), 0.0);
        figures.target("absent", None, 1.0);

        let svg = draw(&[serde_json::from_value(serde_json::to_value(figures).unwrap()).unwrap()]);

        for text in [
            "40 MiB",
            "a &lt; b",
            "0.250, at most 1<",
            "2, at most 0.500: missed",
            "3, at most 0: missed",
            "not measured",
        ] {
            assert!(svg.contains(text), "no {text} in {svg}");
        }
        let bars: Vec<&str> = svg.lines().filter(|line| line.starts_with("<rect")).collect();
        assert!(bars[1].contains(r#"x="540.0""#) && bars[1].contains(r#"width="70.0""#), "{}", bars[1]);
        assert!(bars[2].contains(r#"x="610.0""#) && bars[2].contains(MISSED), "{}", bars[2]);
    }
}

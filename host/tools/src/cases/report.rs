//! Prints findings as text with a diff, or as JUnit XML for CI. Text from a plugin or a case is escaped, so
//! that it cannot control a terminal or break the XML.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::builder::styling::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};
use tholepin_model::text::printable;
use tholepin_model::yaml;

use super::finding::{Difference, Finding, Verdict};

/// The findings of a run, file by file.
#[derive(Default)]
pub struct Report {
    pub files: Vec<(PathBuf, Vec<Finding>)>,
}

impl Verdict {
    fn word(&self) -> &'static str {
        match self {
            Verdict::Passed | Verdict::Converged(_) => "ok",
            Verdict::Skipped(_) => "skipped",
            Verdict::Failed(_) | Verdict::Unsettled(_) => "FAILED",
            Verdict::Updated(_) => "updated",
            Verdict::Broken(_) => "ERROR",
        }
    }

    fn is_good(&self) -> bool {
        !self.is_failure() && !matches!(self, Verdict::Broken(_))
    }

    fn is_failure(&self) -> bool {
        matches!(self, Verdict::Failed(_) | Verdict::Unsettled(_))
    }

    fn explanation(&self) -> Vec<String> {
        match self {
            Verdict::Passed => Vec::new(),
            Verdict::Broken(text) | Verdict::Converged(text) | Verdict::Skipped(text) => {
                vec![printable(text).into_owned()]
            }
            Verdict::Unsettled(lines) => lines.iter().map(|line| printable(line).into_owned()).collect(),
            Verdict::Updated(difference) => diff(difference),
            Verdict::Failed(difference) => {
                let heading = match difference.expected {
                    Some(_) => "the case expects the lines with -, and the plugin gave those with +",
                    None => "the case has no `expect`: write one, or run with --update to accept this",
                };
                [vec![heading.to_owned()], diff(difference)].concat()
            }
        }
    }
}

/// The lines of both values as YAML, those of only one marked with - and +.
pub fn diff(Difference { expected, actual }: &Difference) -> Vec<String> {
    let (expected, actual) =
        (expected.as_ref().map(yaml::document).unwrap_or_default(), yaml::document(actual));
    let diff = TextDiff::from_lines(&expected, &actual);
    let mut lines = Vec::new();
    for (index, group) in diff.grouped_ops(8).iter().enumerate() {
        lines.extend((index > 0).then(|| "  ...".to_owned()));
        for change in group.iter().flat_map(|step| diff.iter_changes(step)) {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            lines.push(format!("{sign} {}", printable(change.value().trim_end_matches('\n'))));
        }
    }
    lines
}

impl Finding {
    /// Its line and, unless it passed, the reason and what the plugin logged.
    pub fn show(&self, file: &Path, in_colour: bool) -> String {
        let paint = |colour: AnsiColor| if in_colour { colour.on_default() } else { Style::new() };
        let style = paint(if self.verdict.is_good() { AnsiColor::Green } else { AnsiColor::Red });
        let title = format!("{}: {}", file.display(), self.name);
        let mut text = format!("{style}{:7}{style:#} {}\n", self.verdict.word(), printable(&title));
        let mut log = self.log_lines();
        // The SDKs start their own warnings so.
        log.retain(|line| !self.verdict.is_good() || line.starts_with("log warn: probable mistake"));
        for line in self.verdict.explanation().into_iter().chain(log) {
            let style = match line.as_bytes().first() {
                Some(b'-') => paint(AnsiColor::Red),
                Some(b'+') => paint(AnsiColor::Green),
                _ => Style::new(),
            };
            let _ = writeln!(text, "        {style}{line}{style:#}");
        }
        text
    }

    fn log_lines(&self) -> Vec<String> {
        let lines = self.log.iter().flat_map(|entry| entry.text.lines().map(|line| (entry.level, line)));
        lines
            .map(|(level, line)| format!("log {}: {}", format!("{level:?}").to_lowercase(), printable(line)))
            .collect()
    }
}

impl Report {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.files.iter().flat_map(|(_, findings)| findings)
    }

    pub fn is_good(&self) -> bool {
        self.findings().all(|finding| finding.verdict.is_good())
    }

    /// Such as `3 passed, 1 failed`.
    pub fn summary(&self) -> String {
        let count = |word: &str| self.findings().filter(|finding| finding.verdict.word() == word).count();
        let others = [
            ("updated", "updated"),
            ("skipped", "skipped"),
            ("FAILED", "failed"),
            ("ERROR", "could not run"),
        ];
        let others = others.into_iter().filter(|(word, _)| count(word) > 0);
        others.fold(format!("{} passed", count("ok")), |text, (word, said)| {
            format!("{text}, {} {said}", count(word))
        })
    }

    /// One suite for each file.
    pub fn junit(&self) -> String {
        let mut xml =
            format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n", totals(self.findings()));
        for (file, findings) in self.files.iter().filter(|(_, findings)| !findings.is_empty()) {
            let file = escape(&file.to_string_lossy());
            let _ = writeln!(xml, "  <testsuite name=\"{file}\" {}>", totals(findings.iter()));
            for finding in findings {
                let (name, seconds) = (escape(&finding.name), finding.time.as_secs_f64());
                let _ = writeln!(
                    xml,
                    "    <testcase name=\"{name}\" classname=\"{file}\" time=\"{seconds:.3}\">"
                );
                if !finding.verdict.is_good() {
                    let tag = if finding.verdict.is_failure() { "failure" } else { "error" };
                    let lines: Vec<_> =
                        finding.verdict.explanation().iter().map(|line| escape(line)).collect();
                    let _ =
                        writeln!(xml, "      <{tag} message=\"{}\">{}</{tag}>", lines[0], lines.join("\n"));
                }
                if let Verdict::Skipped(why) = &finding.verdict {
                    let _ = writeln!(xml, "      <skipped message=\"{}\"/>", escape(why));
                }
                if !finding.log.is_empty() {
                    let lines: Vec<_> = finding.log_lines().iter().map(|line| escape(line)).collect();
                    let _ = writeln!(xml, "      <system-out>{}</system-out>", lines.join("\n"));
                }
                xml.push_str("    </testcase>\n");
            }
            xml.push_str("  </testsuite>\n");
        }
        xml + "</testsuites>\n"
    }
}

fn totals<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let (mut tests, mut failures, mut errors, mut seconds) = (0, 0, 0, 0.0);
    for finding in findings {
        tests += 1;
        failures += u32::from(finding.verdict.is_failure());
        errors += u32::from(matches!(finding.verdict, Verdict::Broken(_)));
        seconds += finding.time.as_secs_f64();
    }
    format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{seconds:.3}\"")
}

fn escape(line: &str) -> String {
    let line = printable(line).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

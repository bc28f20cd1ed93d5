//! Makes text from users and plugins safe to show.

use std::borrow::Cow;

/// At most `limit` bytes of `text`, with an ellipsis where it was cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let end = text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()));
    Cow::Owned(format!("{}…", &text[..end]))
}

/// `text` on one line, with terminal control characters escaped.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut line = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if steers(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    Cow::Owned(line)
}

/// An error as it is printed. A compiler's report keeps its lines; nothing in it may steer the terminal.
pub fn error_report(error: &impl std::fmt::Display) -> String {
    let message = format!("{error:#}");
    let lines: Vec<_> =
        message.lines().map(|line| printable(&line.replace('\t', "    ")).into_owned()).collect();
    format!("error: {}", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(shorten("ééééé", 8), "éé…");
        assert_eq!(shorten("short", 8), "short");
    }

    #[test]
    fn line_breaks_and_terminal_escapes_stay_text() {
        assert_eq!(printable("a\nb\u{1b}[2J\u{202e}é"), "a\\nb\\u{1b}[2J\\u{202e}é");
    }
}

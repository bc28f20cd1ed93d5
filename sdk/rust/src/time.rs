//! Times and durations in the forms that Kubernetes uses.

use std::time::Duration;

/// Rounds up, so that a short period never becomes none.
pub(crate) fn seconds(period: Duration) -> u64 {
    period.as_secs().saturating_add(u64::from(period.subsec_nanos() > 0))
}

/// The time since 1970 of an RFC 3339 timestamp, in whole seconds.
pub(crate) fn since_epoch(timestamp: &str) -> Option<Duration> {
    let number = |text: &str, start: usize, end: usize| text.get(start..end)?.parse::<i64>().ok();
    let field = |start, end| number(timestamp, start, end);
    let zone = timestamp.get(19..)?.trim_start_matches(|it: char| it == '.' || it.is_ascii_digit());
    let offset = match zone.get(..1)? {
        "Z" | "z" => 0,
        "+" => number(zone, 1, 3)? * 60 + number(zone, 4, 6)?,
        "-" => -number(zone, 1, 3)? * 60 - number(zone, 4, 6)?,
        _ => return None,
    };
    // In a year that starts in March, the leap day comes last.
    let months = field(0, 4)? * 12 + field(5, 7)? - 3;
    let (year, month) = (months / 12, months % 12);
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (month * 153 + 2) / 5 + field(8, 10)?;
    let minutes = ((days - DAYS_TO_EPOCH) * 24 + field(11, 13)?) * 60 + field(14, 16)? - offset;
    u64::try_from(minutes * 60 + field(17, 19)?).ok().map(Duration::from_secs)
}

/// From the last day of February in the year 0 to the first day of 1970.
const DAYS_TO_EPOCH: i64 = 719_469;

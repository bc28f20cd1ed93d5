//! Reads the annotations' values as milliseconds since 1970. An error says how to mend the value.
//!
//! Only the documented forms are read. A lenient parser would guess, and a wrong guess deletes an object.

use jiff::civil::DateTime;

const TTL_FORM: &str =
    "write a whole number and one of the units s, m, h, d and w, such as 8h, or write forever";
const TOO_LONG: &str = "write a shorter time, or forever";
const NO_CREATION: &str = "this object has no creationTimestamp to count from, so use janitor/expires";
const MOMENT_FORM: &str =
    "write a date or a time that exists, such as 2026-03-01, 2026-03-01T12:00 or 2026-03-01T12:00:00+01:00";

const UNITS: [(char, i64); 5] = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];

/// When the time to live of an object ends. None is never.
pub fn end_of_ttl(ttl: &str, created: Option<&str>) -> Result<Option<i64>, &'static str> {
    if ttl == "forever" {
        return Ok(None);
    }
    let (count, seconds) = UNITS
        .into_iter()
        .find_map(|(unit, seconds)| Some((ttl.strip_suffix(unit)?, seconds)))
        .filter(|(count, _)| is_digits(count))
        .ok_or(TTL_FORM)?;
    let created = created.and_then(parse_moment).ok_or(NO_CREATION)?;
    let end =
        count.parse::<i64>().ok().and_then(|count| count.checked_mul(seconds * 1000)?.checked_add(created));
    end.map(Some).ok_or(TOO_LONG)
}

/// A date, which means its start, or a timestamp. Without an offset it is in UTC.
pub fn moment(text: &str) -> Result<i64, &'static str> {
    parse_moment(text).ok_or(MOMENT_FORM)
}

fn parse_moment(text: &str) -> Option<i64> {
    let (date, rest) = text.split_at_checked(10)?;
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let (time, fraction) = match time.split_once('.') {
        Some((time, fraction)) if time.len() == "T00:00:00".len() && is_digits(fraction) => (time, fraction),
        _ => (time, ""),
    };
    if !has_shape(date, &["0000-00-00"]) || !has_shape(time, &["", "T00:00", "T00:00:00"]) {
        return None;
    }
    let (year, month, day) = (date[..4].parse().ok()?, two_digits(date, 5), two_digits(date, 8));
    let [hour, minute, second] = [1, 4, 7].map(|start| two_digits(time, start));
    let civil = DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
    let seconds = civil.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_secs();
    // A fraction counts as a whole second, so that nothing is deleted early.
    let rounding = i64::from(fraction.bytes().any(|digit| digit != b'0'));
    Some((seconds + rounding - offset(zone)?) * 1000)
}

/// In seconds east of UTC.
fn offset(zone: &str) -> Option<i64> {
    if matches!(zone, "" | "Z") {
        return Some(0);
    }
    if !has_shape(zone, &["+00:00", "-00:00", "+0000", "-0000"]) {
        return None;
    }
    let [hours, minutes] = [1, zone.len() - 2].map(|start| i64::from(two_digits(zone, start)));
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
}

/// Whether `text` is one of `shapes`, in which `0` stands for any digit.
fn has_shape(text: &str, shapes: &[&str]) -> bool {
    let shape_of_text = || text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    shapes.iter().any(|shape| shape_of_text().eq(shape.bytes()))
}

/// A field that is left out is zero.
fn two_digits(text: &str, start: usize) -> i8 {
    text.get(start..start + 2).and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CREATED: Option<&str> = Some("1970-01-01T00:00:01Z");
    const MARCH_FIRST: i64 = 1_772_323_200;

    #[test]
    fn ttl_counts_from_creation() {
        for (ttl, seconds) in
            [("0s", 0), ("30s", 30), ("5m", 300), ("8h", 28_800), ("7d", 604_800), ("2w", 1_209_600)]
        {
            assert_eq!(end_of_ttl(ttl, CREATED), Ok(Some((1 + seconds) * 1000)), "{ttl}");
        }
        assert_eq!(end_of_ttl("forever", None), Ok(None));
        assert_eq!(end_of_ttl("5m", None), Err(NO_CREATION));
    }

    #[test]
    fn ttl_in_any_other_form_is_refused() {
        for ttl in
            ["", "s", "5", "-5m", "+5m", "1.5h", "1h30m", "5ms", "5M", "1y", " 5m", "5 m", "５m", "Forever"]
        {
            assert_eq!(end_of_ttl(ttl, CREATED), Err(TTL_FORM), "{ttl}");
        }
    }

    #[test]
    fn ttl_that_overflows_does_not_wrap_into_the_past() {
        for ttl in ["99999999999999999999s", "99999999999999w", "9223372036854775s"] {
            assert_eq!(end_of_ttl(ttl, CREATED), Err(TOO_LONG), "{ttl}");
        }
    }

    #[test]
    fn moment_is_in_utc_unless_it_has_an_offset() {
        for (text, seconds) in [
            ("2026-03-01", 0),
            ("2026-03-01Z", 0),
            ("2026-03-01-02:00", 7200),
            ("2026-03-01T12:00", 43_200),
            ("2026-03-01T12:00Z", 43_200),
            ("2026-03-01T12:00:07", 43_207),
            ("2026-03-01T12:00:07.000Z", 43_207),
            ("2026-03-01T12:00:07.25Z", 43_208),
            ("2026-03-01T05:30:00+05:30", 0),
            ("2026-02-28T20:30-0330", 0),
        ] {
            assert_eq!(moment(text), Ok((MARCH_FIRST + seconds) * 1000), "{text}");
        }
        assert_eq!(moment("9999-12-31T23:59:59Z"), Ok(253_402_300_799_000));
    }

    #[test]
    fn moment_that_does_not_exist_or_has_another_form_is_refused() {
        for text in [
            "",
            "forever",
            "20260301",
            "01-03-2026",
            "2026-3-1",
            "2026-02-29",
            "2026-13-01",
            "2026-03-0é",
            "2026-03-01T",
            "2026-03-01T12",
            "2026-03-01T24:00",
            "2026-03-01T12:00.5",
            "2026-03-01T12:00:00.",
            "2026-03-01 12:00",
            "2026-03-01T12:00+25:00",
            "2026-03-01T12:00Z+01:00",
            "2026-03-01T12:00[Europe/Paris]",
        ] {
            assert_eq!(moment(text), Err(MOMENT_FORM), "{text}");
        }
    }
}

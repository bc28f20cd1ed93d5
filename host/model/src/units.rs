//! Durations and sizes as Kubernetes spells them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

/// A duration such as `500ms`, `10s` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub Duration);

/// A number of bytes such as `128Mi`, `1.5G` or `1e6`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

/// Nanoseconds in each unit, largest first.
const SPAN_UNITS: [(&str, u64); 7] = [
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("µs", 1_000),
    ("ns", 1),
];

const SIZE_UNITS: [(&str, u64); 11] = [
    ("Pi", 1 << 50),
    ("Ti", 1 << 40),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("Ki", 1 << 10),
    ("", 1),
    ("P", 1_000_000_000_000_000),
    ("T", 1_000_000_000_000),
    ("G", 1_000_000_000),
    ("M", 1_000_000),
    ("k", 1_000),
];

/// `number` times the unit called `name`, if both are well-formed and the product fits.
fn scale(number: &str, name: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (_, unit) = units.iter().find(|(known, _)| *known == name)?;
    if let Ok(whole) = number.parse::<u64>() {
        return whole.checked_mul(*unit);
    }
    let product = number.parse::<f64>().ok()? * *unit as f64;
    (0.0..u64::MAX as f64).contains(&product).then_some(product.round() as u64)
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("{text:?} is not a duration: write one such as 500ms, 10s or 1h30m");
        let numeric = |c: char| c.is_ascii_digit() || c == '.';
        let mut rest = text.trim();
        if rest.is_empty() {
            return Err(wrong());
        }
        let mut nanoseconds = 0u64;
        while !rest.is_empty() && text.trim() != "0" {
            let (number, tail) = rest.split_at(rest.find(|c| !numeric(c)).ok_or_else(wrong)?);
            let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
            let part = scale(number, unit, &SPAN_UNITS).ok_or_else(wrong)?;
            nanoseconds = nanoseconds.checked_add(part).ok_or_else(wrong)?;
            rest = tail;
        }
        Ok(Span(Duration::from_nanos(nanoseconds)))
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let trimmed = text.trim();
        let (number, unit) = trimmed.split_at(trimmed.trim_end_matches(char::is_alphabetic).len());
        scale(number, unit, &SIZE_UNITS)
            .map(Size)
            .ok_or_else(|| format!("{text:?} is not a size: write one such as 64Mi, 1Gi or 500M"))
    }
}

/// Writes `amount` in the largest unit that divides it.
fn write_in_units(f: &mut fmt::Formatter<'_>, amount: u128, units: &[(&str, u64)]) -> fmt::Result {
    match units.iter().find(|(_, unit)| amount > 0 && amount.is_multiple_of(u128::from(*unit))) {
        Some((name, unit)) => write!(f, "{}{name}", amount / u128::from(*unit)),
        None => f.write_str("0"),
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_in_units(f, self.0.as_nanos(), &SPAN_UNITS)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_in_units(f, self.0.into(), &SIZE_UNITS)
    }
}

/// Takes a number as its text, so that the error for a bare `10` can ask for a unit.
struct Scalar<T>(std::marker::PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for Scalar<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number with its unit")
    }
    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! serde_as_text {
    ($($unit:ty),*) => {$(
        impl<'de> Deserialize<'de> for $unit {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Scalar(std::marker::PhantomData))
            }
        }

        impl Serialize for $unit {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}
serde_as_text!(Span, Size);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_the_kubernetes_spellings() {
        for (text, milliseconds) in [("10s", 10_000), ("1h30m", 5_400_000), ("1.5s", 1_500), ("0", 0)] {
            assert_eq!(text.parse(), Ok(Span(Duration::from_millis(milliseconds))), "{text}");
        }
        for text in ["", "10", "s", "-1s", "1d", "1..5s", "99999999999h"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_take_the_kubernetes_spellings() {
        for (text, bytes) in [("128Mi", 128 << 20), ("1.5Gi", 3 << 29), ("2M", 2_000_000), ("1e6", 1_000_000)]
        {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
        }
        for text in ["", "128MB", "128m", "-1", "Mi", "inf", "99999999Pi"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_shown_reads_back() {
        for amount in [0, 1, 1000, 1024, 90_000_000_000, 3 << 29, u64::MAX] {
            assert_eq!(Size(amount).to_string().parse(), Ok(Size(amount)));
            let span = Span(Duration::from_nanos(amount));
            assert_eq!(span.to_string().parse(), Ok(span));
        }
    }
}

//! Patterns for the name of a namespace.

use regress::Regex;

/// The entries of a comma-separated list. A pattern therefore cannot hold a comma, as in the original.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

pub enum NamePattern {
    Exact(String),
    Regex(Regex),
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-'
}

impl NamePattern {
    /// A name, or a regular expression as .NET spells it.
    pub fn new(pattern: &str) -> Result<Self, String> {
        if pattern.chars().all(is_plain) {
            return Ok(Self::Exact(pattern.into()));
        }
        let (flags, rest) = pattern.strip_prefix("(?i)").map_or(("", pattern), |rest| ("i", rest));
        Regex::with_flags(&as_ecmascript(rest)?, flags).map(Self::Regex).map_err(|error| error.text)
    }

    /// A name in which `*` stands for any characters, and `?` for one.
    pub fn glob(glob: &str) -> Result<Self, String> {
        if !glob.chars().all(|c| is_plain(c) || "*?".contains(c)) {
            return Err(format!("{glob:?} can match no namespace: use letters, digits, '-', '*' and '?'"));
        }
        Self::new(&format!("^{}$", glob.replace('?', ".").replace('*', ".*")))
    }

    /// The first match must be the whole name, so `dev|dev-2` does not match `dev-2`. Anchoring the pattern
    /// would send Secrets to namespaces that the original keeps them from.
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == name,
            Self::Regex(regex) => regex.find(name).is_some_and(|found| found.range() == (0..name.len())),
        }
    }
}

/// Respells .NET's anchors, and refuses what ECMAScript would silently read in another way.
fn as_ecmascript(pattern: &str) -> Result<String, String> {
    let (mut respelled, mut in_class, mut chars) = (String::new(), false, pattern.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next().ok_or("it ends in a backslash")? {
                'A' if !in_class => respelled.push('^'),
                'z' | 'Z' if !in_class => respelled.push('$'),
                letter if letter.is_ascii_alphabetic() && !"bBdDkSsuwWx".contains(letter) => {
                    return Err(format!("\\{letter} is not supported"));
                }
                other => respelled.extend([c, other]),
            },
            '[' if in_class => return Err("a class inside a class is not supported".into()),
            _ => {
                in_class = (in_class || c == '[') && c != ']';
                respelled.push(c);
            }
        }
    }
    Ok(respelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_must_cover_the_whole_name() {
        let table = [
            ("team", "team", "team-a"),
            ("team-[0-9]*", "team-12", "my-team-12"),
            (r"team-\d+", "team-1", "team-1a"),
            ("a|b", "b", "ab"),
            ("dev|dev-2", "dev", "dev-2"),
            ("^(dev|dev-2)$", "dev-2", "dev-"),
            ("^(?!kube-).*", "default", "kube-system"),
            ("(?!kube-).*", "default", "kube-system"),
            (".*(?<!-tmp)$", "web", "web-tmp"),
            (r"\Aweb.*\z", "web-1", "aweb"),
            ("(?i)WEB-.", "web-1", "web-12"),
            (r"web\-[\w-]+", "web-a-1", "web-"),
        ];
        for (pattern, matched, other) in table {
            let compiled = NamePattern::new(pattern).unwrap();
            assert!(compiled.matches(matched) && !compiled.matches(other), "{pattern}");
        }
    }

    #[test]
    fn malformed_and_unsupported_patterns_are_refused() {
        for pattern in ["*", "team-(", "[a-z", "a\\", r"\p{Ll}+", "[a-z-[k]]+", "(?>a)", "(?x)a"] {
            assert!(NamePattern::new(pattern).is_err(), "{pattern}");
        }
    }

    /// Every text of up to `longest` characters.
    fn texts(alphabet: &str, longest: usize) -> Vec<String> {
        let Some(shorter) = longest.checked_sub(1) else { return vec![String::new()] };
        let tails = texts(alphabet, shorter);
        let longer = alphabet.chars().flat_map(|c| tails.iter().map(move |tail| format!("{c}{tail}")));
        longer.chain([String::new()]).collect()
    }

    #[test]
    fn every_short_glob_matches_as_in_a_shell() {
        fn fits(glob: &[u8], name: &[u8]) -> bool {
            match (glob, name) {
                ([b'*', rest @ ..], _) => (0..=name.len()).any(|skipped| fits(rest, &name[skipped..])),
                ([g, glob @ ..], [n, name @ ..]) => (g == n || *g == b'?') && fits(glob, name),
                _ => glob.is_empty() && name.is_empty(),
            }
        }
        let names = texts("a-", 4);
        for glob in texts("a-*?", 4) {
            let pattern = NamePattern::glob(&glob).unwrap();
            for name in &names {
                assert_eq!(pattern.matches(name), fits(glob.as_bytes(), name.as_bytes()), "{glob} {name}");
            }
        }
    }

    #[test]
    fn no_short_pattern_panics() {
        let valid: Vec<_> =
            texts(r"a\[]()?*{^", 4).iter().filter_map(|it| NamePattern::new(it).ok()).collect();
        assert!(valid.iter().filter(|pattern| pattern.matches("a")).count() > 10);
    }
}

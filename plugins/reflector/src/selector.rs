//! Label selectors in the form of `kubectl -l`. The host could match them in a list, but it ends the call
//! at a malformed one, and a mirror needs the answer for only one namespace.

use std::collections::BTreeMap;

struct Requirement<'a> {
    key: &'a str,
    /// Empty for any value.
    values: Vec<&'a str>,
    negated: bool,
}

pub struct LabelSelector<'a>(Vec<Requirement<'a>>);

impl<'a> LabelSelector<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut in_list = false;
        let ends_term = |c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        };
        let terms = text.split(ends_term).map(str::trim).filter(|term| !term.is_empty());
        let requirements: Vec<_> = terms.map(requirement).collect::<Result<_, _>>()?;
        if requirements.is_empty() { Err("it has no requirement".into()) } else { Ok(Self(requirements)) }
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let found = labels.get(*key).is_some_and(|it| values.is_empty() || values.contains(&it.as_str()));
            found != *negated
        })
    }
}

fn requirement(term: &str) -> Result<Requirement<'_>, String> {
    let comparison = ["!=", "==", "="].into_iter().find_map(|sign| Some((sign, term.split_once(sign)?)));
    let (key, values, negated) = if let Some((head, list)) =
        term.strip_suffix(')').and_then(|term| term.split_once('('))
    {
        let values: Vec<_> = list.split(',').map(str::trim).filter(|value| !value.is_empty()).collect();
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, operator @ ("in" | "notin")] if !values.is_empty() => (key, values, operator == "notin"),
            _ => return Err(format!("{term:?} is neither KEY in (VALUES) nor KEY notin (VALUES)")),
        }
    } else if let Some((sign, (key, value))) = comparison {
        (key.trim(), vec![value.trim()], sign == "!=")
    } else {
        (term.strip_prefix('!').unwrap_or(term).trim(), Vec::new(), term.starts_with('!'))
    };
    if !is_key(key) {
        return Err(format!("{key:?} cannot be a label's key"));
    }
    match values.iter().find(|value| !value.is_empty() && !is_word(value, 63, "-_.")) {
        Some(value) => Err(format!("{value:?} cannot be a label's value")),
        None => Ok(Requirement { key, values, negated }),
    }
}

fn is_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_word(prefix, 253, "-.") && is_word(name, 63, "-_."),
        None => is_word(key, 63, "-_."),
    }
}

/// Letters and digits, with `inner` between them.
fn is_word(text: &str, longest: usize, inner: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || inner.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_requirements_match_when_both_do() {
        let labels =
            [("env", "prod"), ("example.com/empty", "")].map(|(key, value)| (key.into(), value.into()));
        let labels = BTreeMap::from(labels);
        let holding = ["env", "!x", "env=prod", "env == prod", "x!=a", "env in (a, prod)", "x notin (a,b)"];
        let failing =
            ["x", "! env", "env=", "env != prod", "x in (a)", "env notin(prod)", "example.com/empty=a"];
        let terms =
            || holding.iter().map(|term| (term, true)).chain(failing.iter().map(|term| (term, false)));
        for ((first, a), (second, b)) in terms().flat_map(|first| terms().map(move |second| (first, second)))
        {
            let text = format!("{first}, {second},example.com/empty=,");
            assert_eq!(LabelSelector::parse(&text).unwrap().matches(&labels), a && b, "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in
            [",", "=a", "a b", "a=b c", "a in ()", "a in (b", "a within (b)", "!", "a/b/c", "a>1", "a=-b"]
        {
            assert!(LabelSelector::parse(text).is_err(), "{text}");
        }
    }
}

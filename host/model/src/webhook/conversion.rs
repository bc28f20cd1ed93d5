//! A manifest's `conversions`, and the chains that lead from one version of a CRD to another.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::crd::Crd;
use crate::object::Kind;

/// One function from one version of a CRD to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conversion {
    /// The CRD's kind.
    pub kind: String,
    /// The API version that it takes.
    pub from: String,
    /// The API version that it gives.
    pub to: String,
}

impl Conversion {
    /// Whether it is between versions of `crd`.
    pub fn is_of(&self, crd: &Crd) -> bool {
        crd.kinds().any(|kind| kind.same_objects(&Kind::new(&self.from, &self.kind)))
    }
}

/// Where the host serves the conversions of `plugin`.
pub fn conversion_path(plugin: &str) -> String {
    format!("/plugins/{plugin}/convert")
}

/// The places in `all` of the fewest conversions that lead from `from` to the API version `to`.
pub fn chain(all: &[Conversion], from: &Kind, to: &str) -> Option<Vec<usize>> {
    let (mut reached, mut open) =
        (vec![&*from.api_version], VecDeque::from([(&*from.api_version, Vec::new())]));
    while let Some((version, steps)) = open.pop_front() {
        if version == to {
            return Some(steps);
        }
        for (index, next) in all.iter().enumerate() {
            if next.kind == from.kind && next.from == version && !reached.contains(&&*next.to) {
                reached.push(&next.to);
                open.push_back((&next.to, [&steps[..], &[index]].concat()));
            }
        }
    }
    None
}

/// Refuses conversions that are not between versions of `crds`, or that leave a version unreachable.
pub fn check_conversions(all: &[Conversion], crds: &[Crd]) -> Result<(), String> {
    for (index, conversion @ Conversion { kind, from, to }) in all.iter().enumerate() {
        let refuse = |cause: String| Err(format!("conversions[{index}]: {cause}"));
        let Some(crd) = crds.iter().find(|crd| conversion.is_of(crd)) else {
            return refuse(format!("the plugin brings no CRD for {kind:?} of {from:?}: add it to \"crds\""));
        };
        let is_listed = |version: &&String| crd.kinds().any(|known| known.api_version == **version);
        if let Some(version) = [from, to].into_iter().find(|version| !is_listed(version)) {
            return refuse(format!("the CRD {} has no version {version:?}", crd.name()));
        }
        if from == to || all[..index].contains(conversion) {
            return refuse(format!("it converts {kind} from {from} to {to}, which needs no other function"));
        }
    }
    for crd in crds.iter().filter(|crd| crd.is_converted()) {
        let Some(first) = crd.kinds().next() else { continue };
        for other in crd.kinds() {
            if let Some((from, to)) = [(&first, &other), (&other, &first)]
                .into_iter()
                .find(|(from, to)| chain(all, from, &to.api_version).is_none())
            {
                return Err(format!(
                    "no conversions lead from {from} {} to {}: add one",
                    from.api_version, to.api_version
                ));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edges(pairs: &[(u8, u8)]) -> Vec<Conversion> {
        let edge = |(from, to): &(u8, u8)| Conversion {
            kind: "A".into(),
            from: format!("a.dev/v{from}"),
            to: format!("a.dev/v{to}"),
        };
        pairs.iter().map(edge).collect()
    }

    fn check(pairs: &[(u8, u8)]) -> Result<(), String> {
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "as.a.dev"},
            "spec": {"group": "a.dev", "names": {"kind": "A", "plural": "as"},
                "versions": [{"name": "v1"}, {"name": "v2"}, {"name": "v3"}]},
        });
        check_conversions(&edges(pairs), &[Crd::new(crd, None).unwrap().converted()])
    }

    #[test]
    fn the_shortest_chain_is_taken() {
        let (all, v1) = (edges(&[(1, 2), (2, 3), (3, 4), (2, 4), (4, 1)]), Kind::new("a.dev/v1", "A"));
        assert_eq!(chain(&all, &v1, "a.dev/v4"), Some(vec![0, 3]));
        assert_eq!(chain(&all, &v1, "a.dev/v1"), Some(vec![]));
        assert_eq!(chain(&all, &v1, "a.dev/v5"), None);
        assert_eq!(chain(&all, &Kind::new("a.dev/v1", "B"), "a.dev/v2"), None);
    }

    #[test]
    fn every_version_must_lead_to_every_other() {
        assert_eq!(check(&[(1, 2), (2, 1), (3, 2), (2, 3)]), Ok(()));
        assert_eq!(check(&[(1, 2), (2, 3), (3, 1)]), Ok(()));
        assert_eq!(
            check(&[(1, 2), (2, 1), (2, 3)]).unwrap_err(),
            "no conversions lead from A a.dev/v3 to a.dev/v1: add one"
        );
        assert!(check(&[(1, 4)]).unwrap_err().contains("has no version \"a.dev/v4\""));
        assert!(check(&[(1, 2), (1, 2)]).unwrap_err().starts_with("conversions[1]"));
    }
}

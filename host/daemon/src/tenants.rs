//! The bounds that a host's flags set on each `NamespacedPlugin`.

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use tholepin_model::spec::{Limits, Spec};
use tholepin_model::{document, tenant};
use tholepin_runtime::live::AllowList;

/// In a registry or an endpoint, this stands for the tenant's own namespace.
const NAMESPACE: &str = "{namespace}";

/// What every tenant may use.
#[derive(Clone, Debug)]
pub struct Bounds {
    registries: Vec<String>,
    endpoints: Vec<String>,
    limits: Limits,
}

fn filled(patterns: &[String], namespace: &str) -> Vec<String> {
    patterns.iter().map(|pattern| pattern.trim().replace(NAMESPACE, namespace)).collect()
}

fn choice(allowed: &[String]) -> String {
    match allowed {
        [] => "this host allows none".into(),
        _ => format!("this host allows only {}", allowed.join(", ")),
    }
}

impl Bounds {
    /// From the values of the flags. `limits` are such as `memory=64Mi`.
    pub fn new(registries: Vec<String>, endpoints: Vec<String>, limits: &[String]) -> Result<Bounds> {
        for registry in filled(&registries, "a") {
            let is_prefix =
                !registry.is_empty() && !registry.contains("://") && !registry.contains(['*', '{', '@']);
            ensure!(
                is_prefix,
                "--tenant-registry: {registry:?} must be HOST[:PORT][/PATH], such as registry.example/{NAMESPACE}"
            );
        }
        AllowList::new(&filled(&endpoints, "a")).context("--tenant-endpoint")?;
        let member = |limit: &String| {
            let (name, value) =
                limit.split_once('=').context("write each as NAME=VALUE, such as memory=64Mi")?;
            Ok((name.to_owned(), value.parse::<u64>().map_or_else(|_| value.into(), serde_json::Value::from)))
        };
        let read = || {
            let members = limits.iter().map(member).collect::<Result<serde_json::Map<_, _>>>()?;
            let limits = document::from_json(&serde_json::Value::from(members).to_string())?;
            Spec { limits, ..Spec::default() }.check().map(|()| limits).map_err(anyhow::Error::msg)
        };
        Ok(Bounds { registries, endpoints, limits: read().context("--tenant-limits")? })
    }

    /// Lowers those of `limits` that are at a default which is out of bounds.
    pub(crate) fn lower_defaults(&self, limits: &mut Limits) {
        fn lower<T: Ord + Copy>(limit: &mut T, default: T, bound: T) {
            if *limit == default {
                *limit = default.min(bound);
            }
        }
        let (default, bound) = (Limits::default(), self.limits);
        lower(&mut limits.memory, default.memory, bound.memory);
        lower(&mut limits.timeout, default.timeout, bound.timeout);
        lower(&mut limits.workers, default.workers, bound.workers);
        lower(&mut limits.writes_per_second, default.writes_per_second, bound.writes_per_second);
    }

    /// Refuses a spec of a tenant in `namespace` that is out of bounds.
    pub(crate) fn check(&self, namespace: &str, spec: &Spec) -> Result<()> {
        tenant::check(namespace, spec).map_err(anyhow::Error::msg)?;
        let (asked, most) = (spec.limits, self.limits);
        for (name, fits, most) in [
            ("memory", asked.memory <= most.memory, most.memory.to_string()),
            ("timeout", asked.timeout <= most.timeout, most.timeout.to_string()),
            ("workers", asked.workers <= most.workers, most.workers.to_string()),
            (
                "writesPerSecond",
                asked.writes_per_second <= most.writes_per_second,
                most.writes_per_second.to_string(),
            ),
        ] {
            ensure!(
                fits,
                "spec.limits.{name} is more than this host allows a tenant: set it to at most {most}"
            );
        }
        self.check_registry(namespace, spec.module.oci.as_deref().unwrap_or_default())?;
        let allowed = filled(&self.endpoints, namespace);
        let list = AllowList::new(&allowed)?;
        for (name, endpoint) in &spec.endpoints {
            let is_covered = Url::parse(endpoint.url.trim()).is_ok_and(|url| list.check(&url).is_ok());
            ensure!(
                endpoint.url.is_empty() || is_covered,
                "spec.endpoints.{name}.url is refused: {}",
                choice(&allowed)
            );
            let are_listed =
                endpoint.allow.iter().all(|pattern| allowed.iter().any(|it| it == pattern.trim()));
            ensure!(
                are_listed,
                "spec.endpoints.{name}.allow must repeat the host's own patterns: {}",
                choice(&allowed)
            );
            ensure!(
                endpoint.max_response_size.is_none_or(|size| size <= asked.memory),
                "spec.endpoints.{name}.maxResponseSize is more than spec.limits.memory: lower it"
            );
        }
        Ok(())
    }

    fn check_registry(&self, namespace: &str, reference: &str) -> Result<()> {
        let reference: oci_spec::distribution::Reference =
            reference.parse().map_err(|error| anyhow!("spec.module.oci: {error}"))?;
        let (place, allowed) = (
            format!("{}/{}/", reference.registry(), reference.repository()),
            filled(&self.registries, namespace),
        );
        let is_below = |prefix: &String| place.starts_with(&format!("{}/", prefix.trim_end_matches('/')));
        ensure!(
            allowed.iter().any(is_below) && !place.contains("/../"),
            "spec.module.oci is in a repository that this tenant may not use: {}",
            choice(&allowed)
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(more: Value) -> Result<Spec> {
        let (registries, endpoints) =
            (["r.example/{namespace}".into()], ["https://*.{namespace}.svc".into()]);
        let bounds =
            Bounds::new(registries.into(), endpoints.into(), &["memory=64Mi".into(), "workers=8".into()])?;
        let mut states = json!({"module": {"oci": "r.example/team/tool:1"}});
        json_patch::merge(&mut states, &more);
        let mut spec = tenant::spec_of("team", "tool", states).unwrap();
        bounds.lower_defaults(&mut spec.limits);
        bounds.check("team", &spec).map(|()| spec)
    }

    #[test]
    fn defaults_are_lowered_to_the_bounds_and_never_raised() {
        let limits = check(json!({})).unwrap().limits;
        assert_eq!((limits.memory.0, limits.workers), (64 << 20, 4));
    }

    #[test]
    fn what_is_out_of_bounds_is_refused_by_its_field() {
        let endpoint = |endpoint: Value| json!({"endpoints": {"a": endpoint}});
        assert!(
            check(endpoint(json!({"url": "https://api.team.svc/v1", "allow": ["https://*.team.svc"]})))
                .is_ok()
        );
        for (more, field) in [
            (json!({"module": {"oci": "r.example/team-b/tool:1"}}), "spec.module.oci"),
            (json!({"module": {"oci": "r.example.net/team/tool:1"}}), "spec.module.oci"),
            (json!({"module": {"oci": "r.example/team/../team-b/tool:1"}}), "spec.module.oci"),
            (json!({"limits": {"memory": "65Mi"}}), "spec.limits.memory"),
            (json!({"limits": {"workers": 9}}), "spec.limits.workers"),
            (endpoint(json!({"url": "https://api.other.svc"})), "spec.endpoints.a.url"),
            (endpoint(json!({"allow": ["https://*"]})), "spec.endpoints.a.allow"),
        ] {
            assert!(check(more.clone()).unwrap_err().to_string().starts_with(field), "{more}");
        }
    }

    #[test]
    fn misspelt_limit_is_refused() {
        let error = Bounds::new(Vec::new(), Vec::new(), &["memroy=1Gi".into()]).unwrap_err();
        assert!(format!("{error:#}").contains("did you mean `memory`"), "{error:#}");
    }
}

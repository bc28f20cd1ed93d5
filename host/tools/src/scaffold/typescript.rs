//! The files of a new TypeScript plugin.

use anyhow::Result;
use heck::ToKebabCase;
use tholepin_devkit::{
    assets,
    language::typescript::{SDK, prepare},
};

use super::draft::Draft;

pub fn write(draft: &Draft) -> Result<()> {
    let Draft { api_version, kind, .. } = draft;
    let name = format!("(\"{api_version}\",\"{kind}\"");
    let built_in: String = assets::text(&format!("{SDK}/src/k8s.ts"))?.split_whitespace().collect();
    let kind_file = match &draft.crd {
        Some(_) => None,
        None if built_in.contains(&name) => Some("typescript/built-in-kind"),
        None => Some("typescript/untyped-kind"),
    };
    let behaviour = if draft.is_new_kind { "typescript/new-kind" } else { "typescript/existing-kind" };
    for template in ["typescript/any-kind", behaviour].into_iter().chain(kind_file) {
        draft.render(template, &[("kind_kebab", &kind.to_kebab_case())])?;
    }
    draft.write_types()?;
    // Now and not at the first build, so that an editor finds the types at once.
    prepare(&draft.dir)
}

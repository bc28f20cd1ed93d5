//! No files of a Rust crate import each other in a circle.
//!
//! A file imports another if it has a path into it, in a `use` or in its code. Declaring a module is
//! not importing it, but re-exporting from it is: a child that its parent uses takes what it needs from
//! the sibling that defines it. `#[cfg(test)]` modules, macro bodies and `pub(in …)` do not count.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use syn::{
    Attribute, Expr, ExprLit, Item, ItemMod, Lit, UseTree,
    visit::{self, Visit},
};
use tholepin_devkit::{disk, process, tree};

use crate::host;

/// The segments of a path, such as `["super", "queue", "Queue"]`.
type Segments = Vec<String>;

/// The files that each file imports.
type Graph<'a> = BTreeMap<&'a Path, BTreeSet<&'a Path>>;

/// Checks every target of every Cargo workspace below `root`.
pub fn check(root: &Path) -> Result<()> {
    let mut circles = BTreeSet::new();
    for crate_root in crate_roots(root)? {
        circles.extend(circles_in(root, &crate_root)?);
    }
    ensure!(
        circles.is_empty(),
        "these files import each other in a circle. Move what they share into a file of its own, and import it from there:\n  {}",
        Vec::from_iter(circles).join("\n  ")
    );
    Ok(())
}

fn crate_roots(root: &Path) -> Result<Vec<PathBuf>> {
    let mut roots = Vec::new();
    for manifest in
        tree::files(root)?.iter().filter(|file| file.ends_with("Cargo.toml")).map(|file| root.join(file))
    {
        if disk::read_text(&manifest)?.lines().any(|line| line == "[workspace]") {
            let mut cargo = host::cargo();
            cargo.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]).arg(manifest);
            let metadata: Value = serde_json::from_str(&process::run(&mut cargo)?)?;
            for package in metadata["packages"].as_array().context("cargo names no packages")? {
                let targets = package["targets"].as_array().into_iter().flatten();
                roots.extend(targets.filter_map(|target| target["src_path"].as_str()).map(PathBuf::from));
            }
        }
    }
    Ok(roots)
}

/// Circles such as `a.rs -> b.rs -> a.rs`, with paths relative to `base`. Each file that is in a circle
/// is in at least one of them.
fn circles_in(base: &Path, crate_root: &Path) -> Result<Vec<String>> {
    let mut modules = Modules::default();
    modules.read_file(Segments::new(), crate_root, crate_root.parent().unwrap_or(base))?;
    let graph = modules.graph();
    let (mut circles, mut named) = (Vec::new(), BTreeSet::new());
    for &file in graph.keys() {
        if !named.contains(file)
            && let Some(circle) = shortest_circle(&graph, file)
        {
            let shown =
                circle.iter().map(|file| file.strip_prefix(base).unwrap_or(file).display().to_string());
            circles.push(shown.collect::<Vec<_>>().join(" -> "));
            named.extend(circle);
        }
    }
    Ok(circles)
}

fn shortest_circle<'a>(graph: &Graph<'a>, start: &'a Path) -> Option<Vec<&'a Path>> {
    let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for &next in graph.get(route.last()?).into_iter().flatten().filter(|&&next| seen.insert(next)) {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            routes.push_back(longer);
        }
    }
    None
}

/// The modules of one crate, by their paths from its root.
#[derive(Default)]
struct Modules(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// Every path that it mentions, as written.
    paths: Vec<Segments>,
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Segments>,
}

impl Modules {
    /// `folder` holds the files of the module's children.
    fn read_file(&mut self, path: Segments, file: &Path, folder: &Path) -> Result<()> {
        let syntax = syn::parse_file(&disk::read_text(file)?)
            .with_context(|| format!("cannot parse {}", file.display()))?;
        self.read_items(path, &syntax.items, file, folder)
    }

    fn read_items(&mut self, path: Segments, items: &[Item], file: &Path, folder: &Path) -> Result<()> {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items {
            match item {
                Item::Mod(child) if child.attrs.iter().any(is_cfg_test) => {}
                Item::Mod(child) => self.read_child(&path, child, file, folder)?,
                item => module.visit_item(item),
            }
        }
        self.0.insert(path, module);
        Ok(())
    }

    fn read_child(&mut self, parent: &[String], child: &ItemMod, file: &Path, folder: &Path) -> Result<()> {
        let name = child.ident.to_string();
        let own_folder = folder.join(name.trim_start_matches("r#"));
        let path = [parent, &[name]].concat();
        if let Some((_, items)) = &child.content {
            return self.read_items(path, items, file, &own_folder);
        }
        if let Some(named) = child.attrs.iter().find_map(path_attribute) {
            let named = file.with_file_name(named);
            return self.read_file(path, &named, named.parent().unwrap_or(folder));
        }
        let beside = own_folder.with_extension("rs");
        self.read_file(path, &if beside.is_file() { beside } else { own_folder.join("mod.rs") }, &own_folder)
    }

    fn graph(&self) -> Graph<'_> {
        let mut graph = Graph::new();
        for (from, module) in &self.0 {
            for path in &module.paths {
                let expanded = || Some([module.aliases.get(&path[0])?, &path[1..]].concat());
                let target = self.resolve(from, path).or_else(|| self.resolve(from, &expanded()?));
                if let Some(target) = target.filter(|target| target.file != module.file) {
                    graph.entry(&module.file).or_default().insert(&target.file);
                }
            }
        }
        graph
    }

    /// The last module that a path goes through, unless it does not start with one of this crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<&Module> {
        let (mut reached, mut found) = (from.to_vec(), None);
        for segment in path {
            match segment.as_str() {
                "crate" => reached.clear(),
                "super" => drop(reached.pop()),
                "self" => {}
                _ => reached.push(segment.clone()),
            }
            let Some(module) = self.0.get(&reached) else { break };
            found = Some(module);
        }
        found
    }
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.add_use(path, &tree.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => ("*".to_owned(), None),
            UseTree::Name(name) => (name.ident.to_string(), None),
            UseTree::Rename(rename) => (rename.ident.to_string(), Some(rename.rename.to_string())),
        };
        if last != "self" || path.is_empty() {
            path.push(last);
        }
        self.aliases.extend(alias.or(path.last().cloned()).map(|name| (name, path.clone())));
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if item.leading_colon.is_none() {
            self.add_use(Segments::new(), &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A name by itself is a value or a type, even if a module has the same name.
        if path.leading_colon.is_none() && path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_attribute(&mut self, _: &Attribute) {}
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg")
        && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
}

fn path_attribute(attribute: &Attribute) -> Option<String> {
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(file), .. }) if attribute.path().is_ident("path") => {
            Some(file.value())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks a package with these files in `src`, and gives the circles that the error names.
    fn circles(files: &[(&str, &str)]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        disk::write(&root.join("Cargo.toml"), "[package]\nname = 'a'\nedition = '2024'\n[workspace]\n")
            .unwrap();
        for (name, source) in files {
            disk::write(&root.join("src").join(name), source).unwrap();
        }
        let Err(error) = check(&root) else { return Vec::new() };
        let message = format!("{error:#}");
        assert!(message.contains("in a circle"), "{message}");
        message.lines().skip(1).map(|line| line.trim().to_owned()).collect()
    }

    #[test]
    fn a_circle_fails_and_names_its_files() {
        let found = circles(&[
            ("lib.rs", "mod a; mod b; mod c; mod outside;"),
            ("a.rs", "use crate::{b::{self as other}, outside}; fn f() { other::inner::g() }"),
            ("b/mod.rs", "pub mod inner;"),
            ("b/inner.rs", "pub fn g() -> Vec<crate::c::C> { Vec::new() }"),
            ("c.rs", "mod inline { use super::super::a::*; }"),
            ("outside.rs", ""),
        ]);

        assert_eq!(found, ["src/a.rs -> src/b/inner.rs -> src/c.rs -> src/a.rs"]);
    }

    #[test]
    fn a_child_that_its_parent_reexports_must_import_from_its_sibling() {
        let with_child = |child| {
            circles(&[("lib.rs", "mod a; mod b; pub use self::{a::A, b::B};"), ("a.rs", child), ("b.rs", "")])
        };

        assert_eq!(with_child("use super::B;"), ["src/a.rs -> src/lib.rs -> src/a.rs"]);
        assert_eq!(with_child("use super::b::B;"), [""; 0]);
    }

    #[test]
    fn test_modules_macro_bodies_and_visibilities_do_not_count() {
        let b = "pub(in crate::a) fn f() { println!(\"{}\", crate::a::A); } #[cfg(test)] mod tests { use crate::a::A; }";

        assert_eq!(
            circles(&[("lib.rs", "mod a; mod b;"), ("a.rs", "use crate::b::f;"), ("b.rs", b)]),
            [""; 0]
        );
    }
}

//! The contract only grows: a plugin that was built for the frozen WIT still links to today's.

use std::collections::BTreeMap;

use wit_parser::{Function, Handle, Resolve, Type, TypeDefKind, WorldItem};

use super::frozen::{CAPABILITIES, DIRECT_MODE, FIRST, WEBHOOKS};

const TODAY: &str = include_str!("../../../../../wit/controller.wit");
const BASE: &str = "controller";
const WITH_WEBHOOKS: &str = "controller-with-webhooks";

/// A type by its structure, which is what linking compares. Only a resource goes by its name.
fn wit_type(resolve: &Resolve, of: &Type) -> String {
    let Type::Id(id) = of else { return format!("{of:?}") };
    let inner = |of: &Type| wit_type(resolve, of);
    let maybe = |of: &Option<Type>| of.as_ref().map(inner).unwrap_or_default();
    let all = |word: &str, parts: Vec<String>| format!("{word}<{}>", parts.join(", "));
    match &resolve.types[*id].kind {
        TypeDefKind::Type(of) => inner(of),
        TypeDefKind::Resource => resolve.types[*id].name.clone().unwrap(),
        TypeDefKind::Handle(Handle::Own(id)) => all("own", vec![inner(&Type::Id(*id))]),
        TypeDefKind::Handle(Handle::Borrow(id)) => all("borrow", vec![inner(&Type::Id(*id))]),
        TypeDefKind::List(of) => all("list", vec![inner(of)]),
        TypeDefKind::Option(of) => all("option", vec![inner(of)]),
        TypeDefKind::Result(result) => all("result", vec![maybe(&result.ok), maybe(&result.err)]),
        TypeDefKind::Tuple(tuple) => all("tuple", tuple.types.iter().map(inner).collect()),
        TypeDefKind::Enum(it) => all("enum", it.cases.iter().map(|case| case.name.clone()).collect()),
        TypeDefKind::Flags(it) => all("flags", it.flags.iter().map(|flag| flag.name.clone()).collect()),
        TypeDefKind::Record(it) => {
            all("record", it.fields.iter().map(|it| format!("{}: {}", it.name, inner(&it.ty))).collect())
        }
        TypeDefKind::Variant(it) => {
            all("variant", it.cases.iter().map(|it| format!("{}({})", it.name, maybe(&it.ty))).collect())
        }
        other => panic!("this check cannot compare a {} yet", other.as_str()),
    }
}

fn signature(resolve: &Resolve, function: &Function) -> String {
    let parameters: Vec<_> =
        function.params.iter().map(|it| format!("{}: {}", it.name, wit_type(resolve, &it.ty))).collect();
    let result = function.result.as_ref().map(|of| wit_type(resolve, of));
    format!("async={} ({}) {result:?}", function.kind.is_async(), parameters.join(", "))
}

/// Each function and type of `world`, under a name that starts with `import` or `export`.
fn items(wit: &str, world: &str) -> BTreeMap<String, String> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("controller.wit", wit).unwrap();
    let world = &resolve.worlds[resolve.select_world(&[package], Some(world)).unwrap()];
    let name = &resolve.packages[package].name;
    let major = name.version.as_ref().unwrap().major;
    let mut items =
        BTreeMap::from([("package".to_owned(), format!("{}:{}@{major}", name.namespace, name.name))]);
    for (direction, members) in [("import", &world.imports), ("export", &world.exports)] {
        for (key, member) in members {
            let key = resolve.name_world_key(key);
            let place = format!("{direction} {}", key.rsplit('/').next().unwrap().split('@').next().unwrap());
            match member {
                WorldItem::Function(function) => drop(items.insert(place, signature(&resolve, function))),
                WorldItem::Interface { id, .. } => {
                    let interface = &resolve.interfaces[*id];
                    let types =
                        interface.types.iter().map(|(name, id)| (name, wit_type(&resolve, &Type::Id(*id))));
                    let functions =
                        interface.functions.iter().map(|(name, it)| (name, signature(&resolve, it)));
                    items.extend(
                        types.chain(functions).map(|(name, shape)| (format!("{place}.{name}"), shape)),
                    );
                }
                WorldItem::Type { .. } => {}
            }
        }
    }
    items
}

/// What in `new` would keep a plugin for `old` from linking.
fn breaks(old: &str, new: &str) -> Vec<String> {
    breaks_between(&items(old, BASE), &items(new, BASE))
}

fn breaks_between(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Vec<String> {
    let lost = old.iter().filter_map(|(name, shape)| match new.get(name) {
        None => Some(format!("{name} is gone")),
        Some(now) => (now != shape).then(|| format!("{name} has changed")),
    });
    let demanded = new.keys().filter(|name| name.starts_with("export") && !old.contains_key(*name));
    lost.chain(demanded.map(|name| format!("{name} is new"))).collect()
}

fn first_version() -> String {
    String::from_utf8(FIRST.read("controller.wit")).unwrap()
}

#[test]
fn contract_has_only_grown() {
    assert_eq!(breaks(&first_version(), TODAY), [] as [&str; 0]);
    let second_version = String::from_utf8(CAPABILITIES.read("controller.wit")).unwrap();
    assert_eq!(breaks(&second_version, TODAY), [] as [&str; 0]);
    let third_version = String::from_utf8(WEBHOOKS.read("controller.wit")).unwrap();
    for world in [BASE, WITH_WEBHOOKS] {
        assert_eq!(breaks_between(&items(&third_version, world), &items(TODAY, world)), [] as [&str; 0]);
    }
    let (fourth_version, world) =
        (String::from_utf8(DIRECT_MODE.read("controller.wit")).unwrap(), "controller-with-direct-mode");
    assert_eq!(breaks_between(&items(&fourth_version, world), &items(TODAY, world)), [] as [&str; 0]);
}

#[test]
fn world_with_webhooks_is_the_other_with_two_exports_that_never_change() {
    let mut expected = items(TODAY, BASE);
    let added = [
        (
            "admission.admit",
            r#"async=false (request: String, snapshot: borrow<snapshot>) Some("result<String, own<failure>>")"#,
        ),
        ("admission.failure", "failure"),
        ("admission.json", "String"),
        ("admission.snapshot", "snapshot"),
        (
            "conversion.convert",
            r#"async=false (entry: U32, config: String, objects: list<String>) Some("result<list<String>, String>")"#,
        ),
        ("conversion.json", "String"),
    ];
    expected.extend(added.map(|(name, shape)| (format!("export {name}"), shape.to_owned())));

    assert_eq!(breaks_between(&expected, &items(TODAY, WITH_WEBHOOKS)), [] as [&str; 0]);
}

#[test]
fn each_kind_of_break_is_caught() {
    let old = first_version().replace("record response {", "variant choice { a, b(u8) }\nrecord response {");
    for (from, to, expected) in [
        (
            "@since(version = 1.0.0)\n    release: func();",
            "let-go: func();",
            "import reconciling.[method]plan.release is gone",
        ),
        (
            "(milliseconds: u64)",
            "(milliseconds: u32)",
            "import reconciling.[method]plan.requeue-after has changed",
        ),
        ("now: func() -> u64", "now: func() -> s64", "import environment.now has changed"),
        ("status: u16,", "status: u16, version: u8,", "import reconciling.response has changed"),
        ("b(u8) }", "b(u8), c }", "import reconciling.choice has changed"),
        ("warn, error }", "warn, error, fatal }", "import environment.level has changed"),
        ("  import environment;", "", "import environment.log is gone"),
        ("  import environment;", "import environment; export validate: func();", "export validate is new"),
        ("result<plan, failure>", "result<plan, string>", "export reconcile has changed"),
        ("controller@1.0.0", "controller@2.0.0", "package has changed"),
    ] {
        let found = breaks(&old, &old.replace(from, to));
        assert!(found.iter().any(|found| found == expected), "{expected:?} is not in {found:?}");
    }
}

#[test]
fn new_methods_functions_and_types_are_no_break() {
    let grown = first_version()
        .replace("controller@1.0.0", "controller@1.1.0")
        .replace("release: func();", "release: func(); pause: func(how: json);")
        .replace("now: func() -> u64;", "now: func() -> u64; record span { id: u64 } trace: func() -> span;");
    assert_eq!(items(&grown, BASE).len(), items(&first_version(), BASE).len() + 3);
    assert_eq!(breaks(&first_version(), &grown), [] as [&str; 0]);
}

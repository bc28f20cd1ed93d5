//! Takes the code of a language's runtime out of a component, so that it is compiled and mapped once for all
//! the plugins that bring the same code.
//!
//! Each large core module becomes an import of the component. What is particular to a plugin stays behind: its
//! saved heap, and the small modules that connect the runtime to the contract.

mod core_module;

use wasm_encoder::reencode::{Error, Reencode, ReencodeComponent};
use wasm_encoder::{
    Component, ComponentCoreTypeEncoder, ComponentImportSection, ComponentSectionId, ComponentTypeRef,
    CoreTypeSection, InstanceSection, ModuleArg, RawSection,
};
use wasmparser::{CoreType, CustomSectionReader, Instance, Parser};

use self::core_module::{HEAP, Shareable};
use crate::limits::SHARED_MODULES;

/// A component in parts.
pub(crate) struct Split {
    /// The component without the `shared` modules, which it imports by [`import_name`].
    pub(crate) rest: Vec<u8>,
    pub(crate) shared: Vec<Vec<u8>>,
}

pub(crate) fn import_name(index: usize) -> String {
    format!("shared-code{index}")
}

/// None if `wasm` has nothing to share, or does more with its core modules than to instantiate them.
pub(crate) fn split(wasm: &[u8]) -> Option<Split> {
    let (mut splitter, mut rest) = (Splitter::default(), Component::new());
    splitter.parse_component(&mut rest, Parser::new(0), wasm).ok()?;
    let is_split = !splitter.is_irregular && !splitter.shared.is_empty();
    is_split.then(|| Split { rest: rest.finish(), shared: splitter.shared })
}

/// What has become of one of the component's core modules.
struct Placed {
    index: u32,
    /// The instance that now holds its memory.
    heap: Option<u32>,
    is_instantiated: bool,
}

#[derive(Default)]
struct Splitter {
    shared: Vec<Vec<u8>>,
    /// The new places of the outermost component's core modules and instances, by their old indices.
    modules: Vec<Placed>,
    instances: Vec<u32>,
    /// Each heap has added a module and an instance.
    heaps: u32,
    depth: u32,
    is_irregular: bool,
}

impl Splitter {
    fn next_module(&self) -> u32 {
        self.modules.len() as u32 + self.heaps
    }

    fn next_instance(&self) -> u32 {
        self.instances.len() as u32 + self.heaps
    }

    fn add_heap(&mut self, component: &mut Component, heap: &[u8]) -> u32 {
        let instance = self.next_instance();
        component.section(&embedded(heap));
        component.section(InstanceSection::new().instantiate::<_, &str>(self.next_module(), []));
        self.heaps += 1;
        instance
    }

    fn import(&mut self, component: &mut Component, module: Shareable) {
        let (index, mut types) = (self.shared.len(), CoreTypeSection::new());
        types.ty().module(&module.signature);
        component.section(&types);
        let signature = ComponentTypeRef::Module(index as u32);
        component.section(ComponentImportSection::new().import(&*import_name(index), signature));
        self.shared.push(module.code);
    }
}

fn embedded(module: &[u8]) -> RawSection<'_> {
    RawSection { id: ComponentSectionId::CoreModule.into(), data: module }
}

impl Reencode for Splitter {
    type Error = std::convert::Infallible;
}

impl ReencodeComponent for Splitter {
    fn push_depth(&mut self) {
        self.depth += 1;
    }

    fn pop_depth(&mut self) {
        self.depth -= 1;
    }

    /// Only a use other than an instantiation comes here.
    fn module_index(&mut self, index: u32) -> u32 {
        self.is_irregular = true;
        index
    }

    /// The types that are added for the imports must be the only ones.
    fn parse_component_core_type(
        &mut self,
        _: ComponentCoreTypeEncoder<'_>,
        _: CoreType<'_>,
    ) -> Result<(), Error> {
        Err(Error::UnsupportedCoreTypeInComponent)
    }

    fn instance_index(&mut self, index: u32) -> u32 {
        let placed = self.instances.get(index as usize).filter(|_| self.depth == 0);
        self.is_irregular |= placed.is_none();
        placed.copied().unwrap_or(index)
    }

    fn parse_component_submodule(
        &mut self,
        component: &mut Component,
        _: Parser,
        module: &[u8],
    ) -> Result<(), Error> {
        self.is_irregular |= self.depth > 0;
        let mut heap = None;
        match (self.shared.len() < SHARED_MODULES).then(|| Shareable::of(module)).flatten() {
            Some(shareable) => {
                heap = shareable.heap.as_ref().map(|heap| self.add_heap(component, heap));
                self.import(component, shareable);
            }
            None => _ = component.section(&embedded(module)),
        }
        self.modules.push(Placed { index: self.next_module(), heap, is_instantiated: false });
        Ok(())
    }

    fn parse_instance(&mut self, section: &mut InstanceSection, instance: Instance<'_>) -> Result<(), Error> {
        self.is_irregular |= self.depth > 0;
        match instance {
            Instance::Instantiate { module_index, args } => {
                let mut args: Vec<_> =
                    args.iter().map(|arg| (arg.name, self.instance_index(arg.index))).collect();
                let Some(module) = self.modules.get_mut(module_index as usize) else {
                    self.is_irregular = true;
                    return Ok(());
                };
                // A second instance would need a heap of its own.
                self.is_irregular |=
                    std::mem::replace(&mut module.is_instantiated, true) && module.heap.is_some();
                args.extend(module.heap.map(|heap| (HEAP, heap)));
                section.instantiate(
                    module.index,
                    args.into_iter().map(|(name, arg)| (name, ModuleArg::Instance(arg))),
                );
            }
            exports => wasm_encoder::reencode::component_utils::parse_instance(self, section, exports)?,
        }
        self.instances.push(self.next_instance());
        Ok(())
    }

    /// The names of the component's items go by the old indices, and only tools read them.
    fn parse_component_custom_section(
        &mut self,
        component: &mut Component,
        section: CustomSectionReader<'_>,
    ) -> Result<(), Error> {
        if section.name() != "component-name" {
            component.section(&self.custom_section(section)?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A module with enough code to be shared.
    fn runtime(fields: &str) -> String {
        format!(
            r#"(core module $m {fields} (func (export "run") {}))"#,
            "nop ".repeat(core_module::LEAST_CODE_BYTES)
        )
    }

    fn parts(fields: &str) -> Option<Split> {
        let parts = split(&wat::parse_str(format!("(component {fields})")).unwrap())?;
        for part in parts.shared.iter().chain([&parts.rest]) {
            wasmparser::validate(part).unwrap();
        }
        Some(parts)
    }

    const USED: &str = r#"(core instance $i (instantiate $m)) (func (canon lift (core func $i "run")))"#;

    #[test]
    fn plugins_that_differ_in_their_heaps_have_the_same_code() {
        let [small, large] = [(1, "one"), (9, "another")].map(|(pages, text)| {
            let heap = format!(r#"(memory (export "memory") {pages}) (data (i32.const 8) "{text}")"#);
            parts(&(runtime(&heap) + USED)).unwrap()
        });
        assert!(small.shared == large.shared && small.rest != large.rest && small.rest.len() < 1000);
    }

    #[test]
    fn component_stays_whole_unless_the_parts_would_do_the_same() {
        let with_heap = runtime("(memory 1)");
        for fields in [
            format!(r#"(core module $m (func (export "run"))) {USED}"#),
            format!("{with_heap} {USED} (core instance (instantiate $m))"),
            format!(r#"{with_heap} (export "module" (core module $m))"#),
            format!("(component {with_heap} {USED})"),
            format!(r#"(import "other" (core module)) {with_heap} {USED}"#),
            runtime(r#"(memory 1) (data "passive")"#) + USED,
            runtime("(memory 1) (memory 1)") + USED,
        ] {
            assert!(parts(&fields).is_none(), "{}", fields.replace("nop ", ""));
        }
    }
}

//! Separates one core module's code from its memory, and describes its imports and exports.

use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{
    EntityType, ExportKind, ExportSection, ImportSection, MemorySection, MemoryType, Module, ModuleType,
    RawSection, SectionId,
};
use wasmparser::{DataKind, ExternalKind, Operator, Parser, Payload, TypeRef};

/// The name under which a module imports the memory that was its own.
pub(super) const HEAP: &str = "tholepin-heap";
const MEMORY: &str = "memory";

/// A module with less code is not worth a file and a compiler process of its own.
pub(super) const LEAST_CODE_BYTES: usize = 128 << 10;

/// A core module that holds nothing of one plugin's memory.
pub(super) struct Shareable {
    pub code: Vec<u8>,
    /// The type under which a component imports `code`.
    pub signature: ModuleType,
    /// If the module had a memory, a module that exports that memory with its contents.
    pub heap: Option<Vec<u8>>,
}

#[derive(Default)]
struct Survey<'a> {
    /// Each section's id and contents.
    sections: Vec<(u8, &'a [u8])>,
    signature: ModuleType,
    imports: ImportSection,
    /// What each index stands for, imports first.
    functions: Vec<EntityType>,
    tables: Vec<EntityType>,
    memories: Vec<EntityType>,
    globals: Vec<EntityType>,
    tags: Vec<EntityType>,
    own_memory: Option<MemoryType>,
    /// Some data is not simply at a fixed address.
    has_movable_data: bool,
}

impl Shareable {
    pub(super) fn of(wasm: &[u8]) -> Option<Shareable> {
        let mut survey = Survey::default();
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload.ok()?;
            if let Some((id, range)) = payload.as_section() {
                survey.sections.push((id, wasm.get(range.start as usize..range.end as usize)?));
            }
            survey.note(payload).ok()?;
        }
        survey.section(SectionId::Code).filter(|code| code.data.len() >= LEAST_CODE_BYTES)?;
        let Some(memory) = survey.own_memory else {
            return Some(Shareable { code: wasm.to_vec(), signature: survey.signature, heap: None });
        };
        (survey.memories.len() == 1 && !survey.has_movable_data).then(|| Shareable {
            code: survey.code_alone(),
            heap: Some(survey.heap(memory)),
            signature: survey.signature,
        })
    }
}

impl<'a> Survey<'a> {
    fn section(&self, id: SectionId) -> Option<RawSection<'a>> {
        self.sections
            .iter()
            .find(|(known, _)| *known == u8::from(id))
            .map(|&(id, data)| RawSection { id, data })
    }

    fn entities(&mut self, kind: ExternalKind) -> &mut Vec<EntityType> {
        match kind {
            ExternalKind::Func | ExternalKind::FuncExact => &mut self.functions,
            ExternalKind::Table => &mut self.tables,
            ExternalKind::Memory => &mut self.memories,
            ExternalKind::Global => &mut self.globals,
            ExternalKind::Tag => &mut self.tags,
        }
    }

    fn define(&mut self, entity: TypeRef) -> Result<EntityType, Error> {
        let kind = match entity {
            TypeRef::Func(_) | TypeRef::FuncExact(_) => ExternalKind::Func,
            TypeRef::Table(_) => ExternalKind::Table,
            TypeRef::Memory(_) => ExternalKind::Memory,
            TypeRef::Global(_) => ExternalKind::Global,
            TypeRef::Tag(_) => ExternalKind::Tag,
        };
        let entity = RoundtripReencoder.entity_type(entity)?;
        self.entities(kind).push(entity);
        Ok(entity)
    }

    fn import(&mut self, module: &str, name: &str, entity: TypeRef) -> Result<(), Error> {
        let entity = self.define(entity)?;
        self.signature.import(module, name, entity);
        self.imports.import(module, name, entity);
        Ok(())
    }

    fn note(&mut self, payload: Payload) -> Result<(), Error> {
        match payload {
            Payload::TypeSection(section) => {
                for function in section.into_iter_err_on_gc_types() {
                    self.signature.ty().func_type(&RoundtripReencoder.func_type(function?)?);
                }
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    self.import(import.module, import.name, import.ty)?;
                }
            }
            Payload::FunctionSection(section) => {
                section.into_iter().try_for_each(|index| self.define(TypeRef::Func(index?)).map(drop))?;
            }
            Payload::TableSection(section) => {
                section.into_iter().try_for_each(|table| self.define(TypeRef::Table(table?.ty)).map(drop))?;
            }
            Payload::GlobalSection(section) => {
                section
                    .into_iter()
                    .try_for_each(|global| self.define(TypeRef::Global(global?.ty)).map(drop))?;
            }
            Payload::TagSection(section) => {
                section.into_iter().try_for_each(|tag| self.define(TypeRef::Tag(tag?)).map(drop))?;
            }
            Payload::MemorySection(section) => {
                for memory in section {
                    let memory = memory?;
                    self.own_memory = Some(RoundtripReencoder.memory_type(memory)?);
                    // Its size at the start differs from plugin to plugin.
                    self.import(
                        HEAP,
                        MEMORY,
                        TypeRef::Memory(wasmparser::MemoryType { initial: 0, ..memory }),
                    )?;
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    // The compiler refuses a module whose export names nothing.
                    if let Some(&entity) = self.entities(export.kind).get(export.index as usize) {
                        self.signature.export(export.name, entity);
                    }
                }
            }
            Payload::DataSection(section) => {
                for data in section {
                    self.has_movable_data |= match data?.kind {
                        DataKind::Active { offset_expr, .. } => {
                            !matches!(offset_expr.get_operators_reader().read()?, Operator::I32Const { .. })
                        }
                        DataKind::Passive => true,
                    };
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The module with its memory imported, and with no data.
    fn code_alone(&self) -> Vec<u8> {
        let mut module = Module::new();
        self.section(SectionId::Type).inspect(|types| _ = module.section(types));
        module.section(&self.imports);
        let left_out =
            [SectionId::Type, SectionId::Import, SectionId::Memory, SectionId::DataCount, SectionId::Data];
        for &(id, data) in self.sections.iter().filter(|(id, _)| !left_out.map(u8::from).contains(id)) {
            module.section(&RawSection { id, data });
        }
        module.finish()
    }

    fn heap(&self, memory: MemoryType) -> Vec<u8> {
        let mut module = Module::new();
        module.section(MemorySection::new().memory(memory));
        module.section(ExportSection::new().export(MEMORY, ExportKind::Memory, 0));
        self.section(SectionId::Data).inspect(|data| _ = module.section(data));
        module.finish()
    }
}

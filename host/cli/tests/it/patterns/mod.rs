//! Kinds chosen at run time, as `docs/capabilities.md` describes them.

//! What only some controllers need: see docs/capabilities.md.

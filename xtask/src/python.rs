//! The Python that checks this repository's code, and that of the plugins that the tests scaffold.

use anyhow::Result;
use tholepin_devkit::{language::python::python_with, tools::Tool};

/// Python with the formatter, the type checker and the test runner.
pub fn development_python() -> Result<Tool> {
    python_with("Python's linters", &["codegen", "dev"])
}

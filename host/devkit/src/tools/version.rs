//! Finds a program on PATH that is recent enough.

use super::tool::{Tool, which};
use crate::process;

pub type Version = [u32; 2];

pub fn recent(name: &str, arguments: &[&str], least: Version) -> Option<Tool> {
    let tool = which(name)?;
    let printed = process::run(tool.command().args(arguments)).ok()?;
    (version_in(&printed)? >= least).then_some(tool)
}

fn version_in(text: &str) -> Option<Version> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    Some([numbers.next()?, numbers.next()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_each_runtime_prints_them() {
        assert_eq!(version_in("v20.20.2\n"), Some([20, 20]));
        assert_eq!(version_in("go version go1.26rc1 linux/amd64"), Some([1, 26]));
        assert_eq!(version_in("3.9.2 (default, Feb 28 2021)"), Some([3, 9]));
        assert_eq!(version_in("command not found"), None);
    }
}
